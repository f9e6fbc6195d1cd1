"""What to tell the user about a script's output and its side files."""

import re
from collections.abc import Iterator

from matrix.core.job import Files
from matrix.core.repro import INSTALLED, Repro
from matrix.core.utils.text import one_line, plain, some_of
from matrix.judge.printed import complaints
from matrix.judge.signature import normalise
from matrix.search.answer import Answer


def notes_on_printing(answer: Answer) -> Iterator[str]:
    """A script that only prints needs a pattern, and one that fits no other failure."""
    judgements = answer.tested
    if answer.repro.only_prints and not answer.repro.pass_if_output:
        for each in [each for each in answer.transitions if each.kind != "changed"]:
            version, side = (
                (each.before, each.old) if each.kind == "broke" else (each.after, each.new)
            )
            if (run := side.judgement.observation) and run.stdout.strip():
                printed = one_line(plain(run.stdout)[-120:])
                yield f"a pass is any other output, so check it: {version} prints {printed!r}"
    if answer.repro.fail_if_output:
        matched = {normalise(each.summary) for each in judgements if each.verdict == "bug"}
        if len(matched) > 1:
            yield (
                f"{len(matched)} different lines matched --fail-if-output and count as one bug; "
                "if one is another failure, the range may be wrong, so narrow the pattern"
            )
    elif judgements and all(each.verdict in {"pass", "untestable"} for each in judgements):
        text = answer.repro.text
        runs = (each.observation for each in judgements if each.verdict == "pass")
        if said := [line for run in runs if run for line in complaints(plain(run.stdout))]:
            yield (
                f"it exits 0, but prints {one_line(said[-1])!r}; "
                "if such a line marks the bug, say so with --fail-if-output"
            )
        elif "print(" in text and not re.search("assert|raise|exit", text):
            yield "it checks nothing that it prints; add an assert, or use --fail-if-output"


def side_file_notes(repro: Repro, files: Files) -> Iterator[str]:
    if names := own_side_files(files):
        yield f"taken along from beside the script: {some_of(names, 50)}"
    if repro.outputs:
        yield f"not taken along, as the script writes it anew: {', '.join(repro.outputs)}"


def own_side_files(files: Files) -> list[str]:
    """Return the side files that are worth naming, which a model's and a project's are not."""
    return [name for name in files.beside if not files.linked and not name.startswith(INSTALLED)]
