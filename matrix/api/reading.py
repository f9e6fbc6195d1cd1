"""`matrix show`, `matrix site` and `matrix recommend`. They read the store, and run nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from rich.text import Text

from matrix.api.session import Options, Session, StrPath, texts
from matrix.api.shown import suite_part
from matrix.errors import InputError
from matrix.grid.advice import best_stack, general_repros, usable_cells
from matrix.grid.cells import Cell, Reader, Results
from matrix.grid.changes import grid_transitions
from matrix.grid.overview import overview
from matrix.intake import script
from matrix.model.repro import Repro
from matrix.model.versions import PLATFORM, names_of, parse_requirement
from matrix.report import advice, export
from matrix.report.results_markdown import results_markdown
from matrix.report.summary import summary_lines
from matrix.report.terminal import Part, part_of, results_text
from matrix.store.store import Store

if TYPE_CHECKING:
    import pandas


def table(
    repros: StrPath | Sequence[StrPath] = (), **options: Unpack[Options]
) -> "pandas.DataFrame":
    """A row for each stored cell, with the columns of `matrix show --json`."""
    with Session(options) as session:
        return export.table(stored_cells(session, texts(repros)))


def stored_markdown(session: Session, repros: Sequence[str], *, every_row: bool) -> str:
    reader = session.reader()
    changed = ((each, grid_transitions(reader, each)) for each in _stored(session, reader, repros))
    return results_markdown(changed, every_row=every_row)


def stored_cells(session: Session, repros: Sequence[str]) -> Iterator[Cell]:
    return (cell for each in _stored(session, session.reader(), repros) for cell in each.cells)


def stored_text(session: Session, repros: Sequence[str], *, every_row: bool) -> Text:
    reader = session.reader()

    def part(repro: Repro) -> Part:
        if repro.suite:
            return suite_part(reader, repro, every_row=every_row)
        return part_of(results := reader.results_of(repro), grid_transitions(reader, results))

    return results_text(map(part, _chosen(session, reader, repros)), every_row=every_row)


def write_junit(path: Path, cells: Iterable[Cell]) -> None:
    from matrix.report.junit import junit_xml

    if path.is_dir():
        raise InputError(f"--junit: {path} is a folder; name a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(junit_xml(cells))


def summary_text(session: Session, since: datetime | None) -> Text:
    now, before = session.reader(), None
    if since:
        earlier = Store(session.store.folder, session.progress.warn, until=since.timestamp())
        before = overview(Reader(earlier))
    return Text("\n").join(summary_lines(overview(now), before))


def site(out: StrPath = "site/public", **options: Unpack[Options]) -> list[Path]:
    """Render the static site. Returns its pages, the front page first."""
    from matrix.report.site.render import render_site

    with Session(options) as session:
        if os.path.exists(out) and not os.path.isdir(out):
            raise InputError(f"--out: {out} is a file; name a folder")
        return render_site(
            session.reader(), list(session.config.axes), Path(out), session.progress.warn
        )


@dataclass(frozen=True, kw_only=True)
class Advice:
    lock: dict[str, str] | None = None
    """Every package and its version, or None if nothing can be recommended."""
    python: str | None = None
    text: str
    """A requirements file with the reasons as comments, or else why there is none."""

    def __str__(self) -> str:
        return self.text


def recommend(
    repros: StrPath | Sequence[StrPath] = (),
    *,
    requirements: Sequence[str] = (),
    platform: str | None = None,
    **options: Unpack[Options],
) -> Advice:
    """The newest tested lock on which the repros pass, or else the one with the fewest bugs."""
    limits = [str(parse_requirement(text, "--with")) for text in texts(requirements)]
    platform = platform or PLATFORM
    with Session(options) as session:
        reader, axes = session.reader(), list(session.config.axes)
        chosen = _stored_names(session, reader, texts(repros))
        for each in [each for each in reader.repros if each.name in chosen]:
            if each.suite:
                raise InputError(f"{each.name} is a suite; choose repros, or see `matrix show`")
            if each.tests:
                raise InputError(f"{each.name} holds a project's tests; see `matrix ranges`")
        scripts = [each for each in reader.repros if not each.suite and not each.tests]
        stored = [cell for each in scripts for cell in reader.results_of(each).cells]
        cells = usable_cells(reader, [c for c in stored if c.setup.view.platform == platform])

    counted = chosen or general_repros(cells, axes)
    stack = best_stack(cells, counted, axes=axes, limits=limits, strict=bool(chosen))
    if not stack:
        platforms = sorted({cell.setup.view.platform for cell in stored})
        return Advice(text=advice.nothing_ran(chosen, limits, platform, platforms) + "\n")
    if chosen and (stack.doubts or stack.apart):
        return Advice(text=advice.blocked(stack))
    untested = set(names_of(limits)) - {"python", *stack.lock, *stack.versions}
    notes = [f"{name} was in none of these runs, so it is not pinned" for name in sorted(untested)]
    notes += () if chosen else advice.uncounted(stack, cells, counted)
    text = advice.requirements(stack, platform, notes)
    return Advice(lock=stack.lock, python=stack.python, text=text)


def _stored(session: Session, reader: Reader, repros: Sequence[str]) -> Iterator[Results]:
    return map(reader.results_of, _chosen(session, reader, repros))


def _chosen(session: Session, reader: Reader, repros: Sequence[str]) -> list[Repro]:
    names = _stored_names(session, reader, repros)
    return [each for each in reader.repros if not names or each.name in names]


def _stored_names(session: Session, reader: Reader, given: Sequence[str]) -> list[str]:
    """Results read without the file, so a name need only be in the store."""
    stored = [repro.name for repro in reader.repros]
    names = []
    for text in given:
        name = next((n for n in (text, script.origin(Path(text))) if n in stored), Path(text).stem)
        if name not in stored:
            script.find(text, session.config.repros)  # one that exists has merely not been run
        names.append(name)
    return names
