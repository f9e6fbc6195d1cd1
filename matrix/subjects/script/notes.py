"""Write the notes that an answer carries about a script's output and data files."""

import re
import shlex
from collections.abc import Iterator

from matrix.core.job import Files
from matrix.core.repro import INSTALLED, Repro
from matrix.core.utils.text import one_line, plain, some_of
from matrix.judge.printed import complaints
from matrix.judge.signature import normalise
from matrix.search.answer import Answer


def notes_on_printing(answer: Answer) -> Iterator[str]:
    """Yield warnings about a script whose bug shows only in what it prints.

    Such a script needs an output pattern, and the pattern must match no other failure.
    """
    judgements = answer.tested
    if answer.repro.only_prints and not answer.repro.pass_if_output:
        for change in answer.transitions:
            if change.kind == "changed":
                continue
            broke = change.kind == "broke"
            version, passing = (change.before, change.old) if broke else (change.after, change.new)
            run, failing = passing.judgement.observation, change.failing.judgement.observation
            if run and failing and run.stdout.strip() and run.stdout != failing.stdout:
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
        if error_lines := [line for run in runs if run for line in complaints(plain(run.stdout))]:
            yield (
                f"it exits 0, but prints {one_line(error_lines[-1])!r}; "
                "if such a line marks the bug, say so with --fail-if-output"
            )
        elif (
            "print(" in text
            and not answer.known_to_fail
            and not re.search("assert|raise|exit", text)
        ):
            yield "it checks nothing that it prints; add an assert, or use --fail-if-output"


def settling_command(answer: Answer) -> Iterator[str]:
    """Yield the command that would settle a search which cannot tell what the reported bug is."""
    if not answer.known_to_fail or any(each.verdict == "bug" for each in answer.tested):
        return
    command = ["bisect", "--repro", answer.repro.origin]
    runs = [run for each in answer.tested if (run := each.observation) and not each.missing]
    newest = next((x.observation for x in answer.tested[-1:] if x.verdict == "other"), None)
    if changes := [change.transition for change in answer.output_changes]:
        before, after = changes[-1].before, changes[-1].after
        again = shlex.join([*command, "--good", before, "--bad", after])
        yield f"if {after} is wrong, run `{again}`; if {before} is, swap the two"
    elif newest and (newest.errors or newest.signal):
        text = newest.signal or str(newest.errors[0])
        again = shlex.join([*command, "--match", _as_pattern(text)])
        yield f"if that failure is the bug, run `{again}`"
    elif (
        answer.repro.only_prints
        and runs
        and (lines := plain(runs[-1].stdout).rstrip().splitlines())
    ):
        again = shlex.join([*command, "--fail-if-output", _as_pattern(lines[-1])])
        yield f"if its last line is wrong, run `{again}`"


def _as_pattern(text: str) -> str:
    """Return a pattern for the start of a text, up to any address, which differs in every run."""
    start = re.split(r"\n|(?<= at 0x)", text.strip())[0][:60]
    return re.escape(start).replace(r"\ ", " ")


def side_file_notes(repro: Repro, files: Files) -> Iterator[str]:
    if names := own_side_files(files):
        yield f"copied from beside the script: {some_of(names, 50)}"
    if repro.outputs:
        yield f"not copied, as the script writes it anew: {', '.join(repro.outputs)}"


def own_side_files(files: Files) -> list[str]:
    """Return the data files that are worth naming. A model's or a project's files are not."""
    return [name for name in files.beside if not files.linked and not name.startswith(INSTALLED)]
