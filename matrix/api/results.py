"""`matrix show`, `matrix site` and `matrix recommend`. They read the store, and run nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from rich.text import Text

from matrix.api.suite_cache import suite_part
from matrix.core.config import site_url
from matrix.core.store.store import Store
from matrix.core.utils.files import file_digest
from matrix.core.versions import PLATFORM, names_of, parse_requirement
from matrix.engine.outputs import as_last_run
from matrix.engine.session import Options, Session, StrPath, texts
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.grid.advice import best_stack, general_repros, usable_cells
from matrix.grid.cells import Cell, Results
from matrix.grid.changes import grid_transitions
from matrix.grid.overview import overview
from matrix.grid.reader import Reader
from matrix.render import advice, export
from matrix.render.results_markdown import results_markdown
from matrix.render.summary import summary_lines
from matrix.render.terminal import Part, part_of, results_text
from matrix.subjects.loader import restore, specialised
from matrix.subjects.script import loading as script

if TYPE_CHECKING:
    import pandas


def open_reader(session: Session) -> Reader:
    """Return a reader of the store. A script that is still on disk supplies its current header."""
    on_disk = []
    for stored in session.store.repros():
        folders = (Path(), session.config.folder, session.config.repros)
        path = next(filter(os.path.isfile, (folder / stored.origin for folder in folders)), None)
        # A report's script exists only in the store, and a project would have to be built.
        if path and path.suffix.lower() == ".py" and not stored.private:
            try:
                subject = specialised(script.read_script(path, stored.packages))
                on_disk.append(as_last_run(subject, stored))
            except InputError as error:
                session.progress.warn(f"{error} (using the stored header)")
    reader = Reader(session.store, restore, on_disk)
    for name in reader.outdated:
        session.progress.warn(
            f"{name} has changed since it ran, so its results are those of its earlier text"
        )
    return reader


def table(
    repros: StrPath | Sequence[StrPath] = (), **options: Unpack[Options]
) -> "pandas.DataFrame":
    """Return a DataFrame with a row per stored cell and the columns of `matrix show --json`."""
    with Session(options) as session:
        return export.table(stored_cells(session, texts(repros)))


def stored_markdown(session: Session, repros: Sequence[str], *, every_row: bool) -> str:
    reader = open_reader(session)
    changed = (
        (results, grid_transitions(reader, results))
        for results in _stored_results(session, reader, repros)
    )
    return results_markdown(changed, every_row=every_row)


def stored_cells(session: Session, repros: Sequence[str]) -> Iterator[Cell]:
    return (
        cell
        for results in _stored_results(session, open_reader(session), repros)
        for cell in results.cells
    )


def stored_text(session: Session, repros: Sequence[str], *, every_row: bool) -> Text:
    reader = open_reader(session)

    def part(subject: Subject) -> Part:
        if subject.traits.has_outcomes:
            return suite_part(reader, subject, every_row=every_row)
        return part_of(
            reader, results := reader.results_of(subject), grid_transitions(reader, results)
        )

    return results_text(map(part, _chosen_subjects(session, reader, repros)), every_row=every_row)


def write_junit(path: Path, cells: Iterable[Cell]) -> None:
    from matrix.render.junit import junit_xml

    if path.is_dir():
        raise InputError(f"--junit: {path} is a folder; name a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(junit_xml(cells))


def summary_text(session: Session, since: datetime | None) -> Text:
    """Summarise the stored results, compared with the store as it was at `since` if given."""
    reader, before = open_reader(session), None
    if since:
        earlier = Store(session.store.folder, session.progress.warn, until=since.timestamp())
        before = overview(Reader(earlier, restore))
    axes, cells = list(session.config.axes), _script_cells(reader)
    cells = usable_cells(reader, [cell for cell in cells if cell.setup.view.platform == PLATFORM])
    stack = best_stack(cells, general_repros(cells, axes), axes=axes, strict=False)
    return Text("\n").join(summary_lines(overview(reader), before, stack))


def site(out: StrPath = "site/public", *, url: str = "", **options: Unpack[Options]) -> list[Path]:
    """Render the static site, and return the paths of its pages, the front page first."""
    from matrix.site.render import render_site

    with Session(options) as session:
        if os.path.exists(out) and not os.path.isdir(out):
            raise InputError(f"--out: {out} is a file; name a folder")
        config = replace(session.config, site_url=site_url(url, "--url") or session.config.site_url)
        return render_site(open_reader(session), config, Path(out), session.progress.warn)


@dataclass(frozen=True, kw_only=True)
class Advice:
    """A recommended set of package versions."""

    lock: dict[str, str] | None = None
    """Every package and its version, or None if nothing can be recommended."""
    python: str | None = None
    text: str
    """A requirements file with the reasons as comments, or else why nothing is recommended."""

    def __str__(self) -> str:
        return self.text


def recommend(
    repros: StrPath | Sequence[StrPath] = (),
    *,
    requirements: Sequence[str] = (),
    platform: str | None = None,
    **options: Unpack[Options],
) -> Advice:
    """Recommend the newest tested lock where the repros pass, or else the one with fewest bugs."""
    limits = [str(parse_requirement(text, "--with")) for text in texts(requirements)]
    platform = platform or PLATFORM
    with Session(options) as session:
        reader, axes = open_reader(session), list(session.config.axes)
        chosen = _stored_names(session, reader, texts(repros))
        for subject in reader.subjects:
            if subject.repro.name in chosen and subject.traits.not_a_script:
                raise InputError(f"{subject.repro.name} {subject.traits.not_a_script}")
        _refuse_changed_models(reader, texts(repros))
        stored = _script_cells(reader)
        cells = usable_cells(reader, [c for c in stored if c.setup.view.platform == platform])

    chosen, runtimes = _one_runtime_each(chosen, cells, limits)
    counted = chosen or general_repros(cells, axes)
    stack = best_stack(cells, counted, axes=axes, limits=limits, strict=bool(chosen))
    if not stack:
        platforms = sorted({cell.setup.view.platform for cell in stored})
        return Advice(text=advice.nothing_ran(chosen, limits, platform, platforms) + "\n")
    if chosen and (stack.doubts or stack.apart):
        return Advice(text=advice.blocked(stack))
    untested = set(names_of(limits)) - {"python", *stack.lock, *stack.versions}
    notes = [f"{name} was in none of these runs, so it is not pinned" for name in sorted(untested)]
    notes += runtimes
    notes += () if chosen else advice.uncounted(stack, cells, counted)
    text = advice.requirements(stack, platform, notes)
    return Advice(lock=stack.lock, python=stack.python, text=text)


def _one_runtime_each(
    names: Sequence[str], cells: Sequence[Cell], limits: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Keep one runtime of each model: the one that `--with` names, or else one on which it works.

    Return the repros that are left, and notes on the other runtimes.
    """
    passes = {cell.repro.name for cell in cells if cell.state == "pass"}
    models: dict[str, dict[str, str]] = {}
    for cell in (cell for cell in cells if cell.repro.name in names and cell.subject.traits.model):
        models.setdefault(cell.subject.traits.model, {})[cell.repro.name] = cell.repro.package
    dropped, notes = [], []
    for model, runtimes in models.items():
        _, *others = sorted(
            runtimes, key=lambda n: (runtimes[n] not in names_of(limits), n not in passes, n)
        )
        dropped += others
        if working := [runtimes[name] for name in others if name in passes]:
            notes.append(f"{model} also works on {', '.join(working)}; choose one with --with NAME")
    return [name for name in names if name not in dropped], notes


def _refuse_changed_models(reader: Reader, given: Sequence[str]) -> None:
    for text in filter(os.path.isfile, given):
        for repro in (
            s.repro for s in reader.subjects if s.repro.origin == script.origin(Path(text))
        ):
            if (tested := repro.details.get("digest")) and tested != file_digest(Path(text)):
                raise InputError(
                    f"{text} has changed since it ran on {repro.package}; "
                    f"test it with `matrix run --repro {text} --pin {repro.package}==latest`"
                )


def _script_cells(reader: Reader) -> list[Cell]:
    scripts = [subject for subject in reader.subjects if not subject.traits.not_a_script]
    return [cell for subject in scripts for cell in reader.results_of(subject).cells]


def _stored_results(session: Session, reader: Reader, repros: Sequence[str]) -> Iterator[Results]:
    return map(reader.results_of, _chosen_subjects(session, reader, repros))


def _chosen_subjects(session: Session, reader: Reader, repros: Sequence[str]) -> list[Subject]:
    names = _stored_names(session, reader, repros)
    return [s for s in reader.subjects if not names or s.repro.name in names]


def _stored_names(session: Session, reader: Reader, given: Sequence[str]) -> list[str]:
    """Return the stored names of the given repros. A stored repro's file need not exist."""
    stored = [subject.repro.name for subject in reader.subjects]
    names = []
    for text in given:
        spellings = {text, script.origin(Path(text))}
        models = [s for s in reader.subjects if s.traits.model]
        if runtimes := [
            s.repro.name for s in models if spellings & {s.repro.origin, s.traits.model}
        ]:
            names += runtimes
            continue
        name = next((n for n in (text, script.origin(Path(text))) if n in stored), Path(text).stem)
        if name not in stored:
            # This raises for an unknown name. A repro that exists has merely not been run yet.
            script.find(text, session.config.repros)
        names.append(name)
    return names
