"""Format a recommended stack as a requirements file, with the reasons as comments."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from matrix.core.utils.text import one_line, plural
from matrix.core.versions import Versions, as_pins, format_versions
from matrix.grid.advice import Stack
from matrix.grid.cells import Cell
from matrix.render.terminal import NO_RESULTS


def uncounted(stack: Stack, cells: Sequence[Cell], counted: Sequence[str]) -> Iterator[str]:
    """Yield notes on the repros that did not count towards choosing the stack.

    Any of their bugs that was seen on the stack's exact versions is still listed.
    """
    others = [c for c in cells if c.case is None and c.repro.name not in counted]
    if packages := sorted({cell.repro.package for cell in others}):
        yield from _wrapped(
            f"Repros of {', '.join(packages)} are not counted, as the grid has no such axis; "
            "--repro chooses them."
        )
    failing = {
        cell.repro.name: cell
        for cell in others
        if cell.is_broken
        and stack.lock.keys() >= {*cell.repro.packages} - {"pytest"}
        and cell.setup.pins.items() <= stack.lock.items()
    }
    yield from _listed("Of those, these fail on versions in this lock", list(failing.values()))


def requirements(
    stack: Stack, platform: str, notes: Sequence[str] = (), pins_first: bool = False
) -> str:
    """Return the requirements file for a stack: the reasons as comments, and the pins.

    In a terminal the pins come last, where the eye is. A file to download starts with them.
    """
    head = f"{format_versions(stack.versions) or 'Tested'}; Python {stack.python} on {platform}"
    said = (head, *install_notes(stack.lock), "", *reasons(stack), *notes)
    comments = [f"# {line}".rstrip() for line in said]
    pins = as_pins(stack.lock)
    if pins_first:
        chosen = sorted(pins, key=lambda pin: pin.partition("==")[0] not in stack.versions)
        return "\n".join([*chosen, "", *comments, ""])
    return "\n".join([*comments, *pins, ""])


def blocked(closest: Stack) -> str:
    """Return the message for when no stack passes every repro, describing the closest one."""
    head = f"no tested stack passes them all; the closest is {format_versions(closest.versions)}"
    return "".join(f"{line}\n" for line in (head, *reasons(closest)))


def nothing_ran(
    repros: Sequence[str], limits: Sequence[str], platform: str, tested: Sequence[str]
) -> str:
    """Return the message for when no result fits. `tested` lists the platforms with results."""
    if platform not in tested:
        return (
            f"nothing was run on {platform}; try --platform {tested[0]}" if tested else NO_RESULTS
        )
    within = f" within {', '.join(limits)}" if limits else ""
    subject = f"{', '.join(repros)} was not" if repros else "nothing was"
    return f"{subject} run{within}; `matrix run --pin NAME==V` tests a version"


def needs_cpu_index(lock: Versions) -> bool:
    return any(version.endswith("+cpu") for version in lock.values())


def install_notes(lock: Versions) -> list[str]:
    """Return any special instructions that are needed to install a lock."""
    how = "+cpu builds are on PyTorch's index: uv pip install --torch-backend cpu -r FILE"
    return [how] if needs_cpu_index(lock) else []


def install_command(stack: Stack) -> str:
    """Return the commands that install a stack's requirements.txt into a new environment."""
    backend = " --torch-backend cpu" * needs_cpu_index(stack.lock)
    return f"uv venv --python {stack.python} && uv pip install{backend} -r requirements.txt"


def reasons(stack: Stack) -> Iterator[str]:
    """Yield plain-text lines on what passed, failed or was not run on the stack.

    Text from a repro is kept to one line, so that it cannot escape from a comment.
    """
    passing = [cell for cell in stack.cells if cell not in stack.failing]
    names = [
        one_line(f"{c.repro.name} ({c.judgement.summary})".removesuffix(" ()")) for c in passing
    ]
    if names:
        yield from _wrapped(f"{plural(len(names), 'repro')} passed: {', '.join(sorted(names))}")
    titles = {
        "bug": "Known bugs that remain",
        "other": "Fail for another reason",
        "pass": "Slowdowns and leaks that remain, or may",
        "untestable": "Could not be tested",
    }
    for verdict, title in titles.items():
        yield from _listed(title, [c for c in stack.failing if c.judgement.verdict == verdict])
    if stack.not_run:
        yield from _wrapped(f"Not run on this stack: {one_line(', '.join(stack.not_run))}")
    if stack.apart:
        left_out = {name: v for name, v in stack.versions.items() if name not in stack.lock}
        omitted = f", so {format_versions(left_out)} is not pinned below" if left_out else ""
        yield from _wrapped(
            f"{plural(len(stack.apart), 'repro')} ran in a lock that differs from this one in "
            f"{', '.join(_disagreements(stack))}{omitted}. To test them all in one lock:"
        )
        yield f"  {together_command(stack)}"
    builds = {name for cell in stack.cells for name in cell.setup.builds}
    if builds:
        yield f"Tested with wheels from --find-links: {', '.join(sorted(builds))}"


def together_command(stack: Stack) -> str:
    """Return the command that tests all of the stack's repros in one lock."""
    pins = [word for pin in as_pins(stack.versions) for word in ("--pin", pin.partition("+")[0])]
    origins = sorted({c.repro.origin for c in stack.cells}) if len(stack.cells) < 6 else []
    repros = [word for origin in origins for word in ("--repro", one_line(origin))]
    return shlex.join(["matrix", "run", "--together", *pins, *repros])


def _disagreements(stack: Stack) -> list[str]:
    """Return the packages on which the locks of `stack.apart` differ from the stack's lock."""
    locks = [cell.setup.lock.packages for cell in stack.apart if cell.setup.lock]
    pairs = {pair for lock in locks for pair in lock.items()}
    return sorted({name for name, version in pairs if stack.lock.get(name, version) != version})


def _listed(title: str, cells: Sequence[Cell]) -> list[str]:
    lines = (one_line(f"{c.repro.name}: {c.judgement.summary}").rstrip("\\") for c in cells)
    return [f"{title}:", *sorted(f"  {line}" for line in lines)] if cells else []


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, 96, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
