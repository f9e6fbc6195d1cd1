"""Stop a search after its first round if no release could run the script."""

from collections.abc import Sequence

from matrix.core.job import Job
from matrix.errors import InputError
from matrix.judge.signature import summary
from matrix.judge.trial import Trial


def refuse_if_unrunnable(trials: Sequence[Trial], job: Job, *, inferred: bool) -> None:
    """Raise `InputError` if every trial failed the same way, lacking what no release provides.

    `inferred` means that the dependencies were guessed, and so may be incomplete.
    """
    ran = [trial.judgement for trial in trials if trial.judgement.observation]
    if len({(result.state, result.needs) for result in ran}) != 1:
        return
    name, judgement, run = job.repro.name, ran[0], ran[0].observation
    assert run
    if job.command and (run.exit_code in {126, 127} or "can't open file" in run.stderr):
        raise InputError(f"the command cannot be run ({judgement.summary}); check its name")
    if need := judgement.needs:
        advice = {
            "gpu": "repros run on the CPU, so target that",
            "arguments": "give them defaults, or run it as a command after `--`",
            "file": "put it beside the script, or list it under `files` in the header",
        }[need.kind]
        raise InputError(
            f"{name} needs {need}, it seems, as each release tried fails with {summary(run)}; "
            f"{advice} (if that failure is the bug, say so with --match)"
        )
    if inferred and judgement.missing.isidentifier():
        raise InputError(
            f"{name} imports {judgement.missing}, which none of its packages provides; "
            "name the one that does with --with PACKAGE"
        )
