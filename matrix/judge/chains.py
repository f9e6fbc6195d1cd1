"""Find the exception chains that made a run fail, whether the script caught them or not. Pure."""

from collections.abc import Iterable
from itertools import takewhile

from matrix.core.observation import Observation, Raised

Chain = tuple[Raised, ...]
"""An exception and the exceptions behind it, outermost first."""


def split(errors: Iterable[Raised]) -> list[Chain]:
    """Split a run's exceptions into chains. A pytest file gives one for every failed test."""
    chains: list[Chain] = []
    for error in errors:
        chains.append((*chains.pop(), error) if error.link and chains else (error,))
    return chains


def causes(chain: Chain) -> Chain:
    """Return the chain up to the first exception that was merely being handled (`__context__`).

    The script or the package had a way around that exception, so it is not a cause.
    """
    return tuple(takewhile(lambda error: error.link != "context", chain))


def caught_chains(run: Observation) -> list[Chain]:
    """Return the chains that the script caught and that kept it from doing its work.

    The script either swallowed them, or failed on purpose and quoted them as the reason.
    """
    if run.signal or run.stopped or not all(map(raised_by_script, run.errors)):
        return []
    exits = all(error.type == "SystemExit" for error in run.errors)
    messages = (str(error) for chain in split(run.errors) for error in causes(chain))
    reported = "\n".join([*messages, *((run.stdout, run.stderr) if exits else ())])
    return [
        caught.errors
        for caught in run.caught or ()
        if caught.swallowed or (run.failed and _is_quoted(caught.errors[0], reported))
    ]


def _is_quoted(error: Raised, text: str) -> bool:
    return (error.message.partition("\n")[0] or error.type) in text


def raised_by_script(error: Raised) -> bool:
    """Tell whether the innermost frame is the script's, ignoring imports and `__getattr__`."""
    frames = [
        frame
        for frame in error.frames
        if frame.function != "__getattr__" and not frame.file.startswith("<frozen importlib")
    ]
    while frames and frames[-1].function == "import_module":
        frames.pop()
    return bool(frames) and frames[-1].origin == "script"


def failed_importing(run: Observation) -> bool:
    """Tell whether the run failed inside one of the script's imports.

    The line may hold more than the import, so the frame below it must show an import under way.
    """
    in_script = [number for number, each in enumerate(run.frames) if each.origin == "script"]
    if not run.importing:
        return False
    if below := run.frames[max(in_script, default=-1) + 1 :]:
        frame = below[0]
        return frame.function in {"<module>", "__getattr__"} or frame.file.startswith("<frozen imp")
    import_errors = {"ImportError", "ModuleNotFoundError", "SyntaxError"}
    return bool(run.errors) and run.errors[0].type in import_errors
