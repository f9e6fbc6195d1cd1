"""The exceptions that a run failed by, whether the script let them pass or caught them. Pure."""

from collections.abc import Iterable
from itertools import takewhile

from matrix.core.observation import Observation, Raised

Chain = tuple[Raised, ...]
"""Outermost first."""


def split(errors: Iterable[Raised]) -> list[Chain]:
    """A pytest file gives a chain for each failed test."""
    chains: list[Chain] = []
    for error in errors:
        chains.append((*chains.pop(), error) if error.link and chains else (error,))
    return chains


def causes(chain: Chain) -> Chain:
    """Not what was merely being handled: the script or the package had a way around that."""
    return tuple(takewhile(lambda error: error.link != "context", chain))


def caught_chains(run: Observation) -> list[Chain]:
    """What the script caught in place of doing its work: it swallowed these, or it failed by its
    own hand and gave them as the reason."""
    if run.signal or run.stopped or not all(map(raised_by_script, run.errors)):
        return []
    exits = all(error.type == "SystemExit" for error in run.errors)
    told = (str(error) for chain in split(run.errors) for error in causes(chain))
    said = "\n".join([*told, *((run.stdout, run.stderr) if exits else ())])
    return [
        each.errors
        for each in run.caught or ()
        if each.swallowed or (run.failed and _is_quoted(each.errors[0], said))
    ]


def _is_quoted(error: Raised, text: str) -> bool:
    return (error.message.partition("\n")[0] or error.type) in text


def raised_by_script(error: Raised) -> bool:
    frames = [
        frame
        for frame in error.frames
        if frame.function != "__getattr__" and not frame.file.startswith("<frozen importlib")
    ]
    while frames and frames[-1].function == "import_module":
        frames.pop()
    return bool(frames) and frames[-1].origin == "script"


def failed_importing(run: Observation) -> bool:
    """The line may hold more than its import, so the frames below it must show one under way."""
    own = [number for number, frame in enumerate(run.frames) if frame.origin == "script"]
    if not run.importing:
        return False
    for below in run.frames[max(own, default=-1) + 1 :]:
        return below.function in {"<module>", "__getattr__"} or below.file.startswith("<frozen imp")
    return any(
        each.type in {"ImportError", "ModuleNotFoundError", "SyntaxError"}
        for each in run.errors[:1]
    )
