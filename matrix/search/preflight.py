"""Stop a search after its first probe if no release could run the script."""

import re

from matrix.errors import InputError
from matrix.intake import syntax
from matrix.judge.needs import Need, speaks_of_gpu
from matrix.judge.trial import Trial
from matrix.model.repro import Runnable


def refuse_if_unrunnable(first: Trial, runnable: Runnable) -> None:
    """Stop at once if no release could run this script."""
    name, judgement = runnable.repro.name, first.judgement
    run = judgement.observation
    if (
        runnable.command
        and run
        and (run.exit_code in {126, 127} or "can't open file" in run.stderr)
    ):
        raise InputError(f"the command cannot be run ({judgement.summary}); check its name")
    if judgement.needs == Need("gpu"):
        raise InputError(f"{name} {judgement.summary}, and repros run on the CPU; target the CPU")
    if judgement.needs == Need("arguments"):
        raise InputError(
            f"{name} {judgement.summary}; give them defaults, or run it as a command after `--`"
        )
    if judgement.needs:
        raise InputError(
            f"{name} needs {judgement.needs}; put it beside the script, or list it under `files` "
            "in the header (if its absence is the bug, say so with --match)"
        )
    if (runnable.inferred or runnable.command) and judgement.missing.isidentifier():
        raise InputError(
            f"{name} imports {judgement.missing}, which none of its packages provides; "
            "name the one that does with --with PACKAGE"
        )


def may_need_something(runnable: Runnable) -> bool:
    """Whether to run the first probe alone, in case it shows that the rest are pointless."""
    text = runnable.repro.text
    names = [s for s in syntax.strings(syntax.parse(text)) if re.fullmatch(r"\S*\.\w{1,12}", s)]
    reads = re.search(r"\b(open|load\w*|read\w*|fromfile|InferenceSession)\(", text)
    absent = [name for name in names if name.removeprefix("./") not in runnable.side_files]
    unchecked = runnable.inferred or runnable.command or re.search("argparse|argv", text)
    return bool(unchecked or speaks_of_gpu(text) or (absent and reads))
