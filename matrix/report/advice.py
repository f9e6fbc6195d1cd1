"""A recommended stack as a requirements file, with the reasons as comments."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache

from matrix.lock import Versions, as_pins, spell
from matrix.progress import plural
from matrix.report.cells import Cell, Reader, Setting
from matrix.report.recommend import Stack
from matrix.signature import one_line


def usable_cells(reader: Reader, cells: Sequence[Cell]) -> list[Cell]:
    """Not those of a script that has changed since, nor those of a yanked release."""
    outdated = set(reader.outdated)

    @cache
    def on_offer(setting: Setting) -> bool:
        released = {n: v for n, v in setting.pins.items() if n not in setting.builds}
        place = setting.python, setting.view.platform
        listed = {name: reader.releases(name, *place).versions for name in released}
        return all(not listed[name] or v in listed[name] for name, v in released.items())

    return [cell for cell in cells if cell.repro.name not in outdated and on_offer(cell.setting)]


def general_repros(cells: Sequence[Cell], axes: Sequence[str]) -> list[str]:
    """Those that count when none is chosen: the repros of the grid's own packages."""
    repros = {cell.repro.name: cell.repro for cell in cells if not cell.repro.suite}
    return sorted([name for name, each in repros.items() if each.package in axes] or repros)


def uncounted(stack: Stack, cells: Sequence[Cell], counted: Sequence[str]) -> Iterator[str]:
    """The other repros do not choose the stack, but a bug seen on its very versions is named."""
    others = [c for c in cells if c.case is None and c.repro.name not in counted]
    if packages := sorted({cell.repro.package for cell in others}):
        yield from _wrapped(
            f"Repros of {', '.join(packages)} are not counted, as the grid has no such axis; "
            "--repro chooses them."
        )
    seen = {
        cell.repro.name: cell
        for cell in others
        if cell.judgement.verdict == "bug"
        and stack.lock.keys() >= {*cell.repro.packages} - {"pytest"}
        and cell.setting.pins.items() <= stack.lock.items()
    }
    yield from _listed("Of those, these fail on versions in this lock", list(seen.values()))


def requirements(stack: Stack, platform: str, notes: Sequence[str] = ()) -> str:
    head = f"{spell(stack.versions) or 'Tested'}; Python {stack.python} on {platform}"
    said = (head, *install_notes(stack.lock), "", *reasons(stack), *notes)
    lines = [f"# {line}".rstrip() for line in said]
    return "\n".join([*lines, *as_pins(stack.lock)]) + "\n"


def needs_cpu_index(lock: Versions) -> bool:
    return any(version.endswith("+cpu") for version in lock.values())


def install_notes(lock: Versions) -> list[str]:
    how = "+cpu builds are on PyTorch's index: uv pip install --torch-backend cpu -r FILE"
    return [how] * needs_cpu_index(lock)


def reasons(stack: Stack) -> Iterator[str]:
    """Lines of plain text. A repro's words are held to one line, so they stay in a comment."""
    passing = [cell for cell in stack.cells if cell.judgement.verdict == "pass"]
    names = [
        one_line(f"{c.repro.name} ({c.judgement.summary})".removesuffix(" ()")) for c in passing
    ]
    if names:
        yield from _wrapped(f"{plural(len(names), 'repro')} passed: {', '.join(sorted(names))}")
    titles = {
        "bug": "Known bugs that remain",
        "other": "Fail for another reason",
        "untestable": "Could not be tested",
    }
    for verdict, title in titles.items():
        yield from _listed(title, [c for c in stack.failing if c.judgement.verdict == verdict])
    if stack.not_run:
        yield from _wrapped(f"Not run on this stack: {one_line(', '.join(stack.not_run))}")
    if stack.apart:
        left_out = {name: v for name, v in stack.versions.items() if name not in stack.lock}
        omitted = f", so {spell(left_out)} is not pinned below" if left_out else ""
        yield from _wrapped(
            f"{plural(len(stack.apart), 'repro')} ran in a lock that differs from this one in "
            f"{', '.join(_disagreements(stack))}{omitted}. To test them all in one lock:"
        )
        yield f"  {together_command(stack)}"
    builds = {name for cell in stack.cells for name in cell.setting.builds}
    if builds:
        yield f"Tested with wheels from --find-links: {', '.join(sorted(builds))}"


def together_command(stack: Stack) -> str:
    pins = [word for pin in as_pins(stack.versions) for word in ("--pin", pin.partition("+")[0])]
    few = sorted({c.repro.origin for c in stack.cells}) if len(stack.cells) < 6 else []
    repros = [word for origin in few for word in ("--repro", one_line(origin))]
    return shlex.join(["matrix", "run", "--together", *pins, *repros])


def _disagreements(stack: Stack) -> list[str]:
    locks = [cell.setting.lock.packages for cell in stack.apart if cell.setting.lock]
    pairs = {pair for lock in locks for pair in lock.items()}
    return sorted({name for name, version in pairs if stack.lock.get(name, version) != version})


def _listed(title: str, cells: Sequence[Cell]) -> list[str]:
    lines = (one_line(f"{c.repro.name}: {c.judgement.summary}").rstrip("\\") for c in cells)
    return [f"{title}:", *sorted(f"  {line}" for line in lines)] if cells else []


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, 96, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
