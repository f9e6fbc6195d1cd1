"""`matrix`'s subcommands. Each calls the API, prints the result, and returns the exit code."""

import shlex
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

from matrix import api
from matrix.api import schedule
from matrix.api.cache import cache_lines
from matrix.api.grid import bug_lines, regression_lines
from matrix.api.new import new_repro
from matrix.api.results import stored_cells, stored_markdown, stored_text, summary_text, write_junit
from matrix.api.selection import repros_text
from matrix.cli.boundary import EXIT_FAILED, EXIT_OK
from matrix.cli.console import Console, write
from matrix.core.utils.text import plural
from matrix.engine.session import Options, Session
from matrix.errors import InputError, MachineError
from matrix.render import export
from matrix.render.logs import printable


def run(
    console: Console,
    pin: Sequence[str],
    no_table: bool,
    fail_on_regression: bool,
    fail_on_bug: bool,
    **keywords: Any,
) -> int:
    grid = api.run(pins=_pins(pin), **keywords)
    if not no_table:
        console.answer(grid)
    return max(
        _fail_on(console, "regression", regression_lines(grid) if fail_on_regression else []),
        _fail_on(console, "bug", bug_lines(grid) if fail_on_bug else []),
    )


def compare(console: Console, json: bool, markdown: bool, **keywords: Any) -> int:
    found = api.compare(**keywords)
    console.answer(found.json() if json else found.markdown() if markdown else found)
    return EXIT_FAILED if found.regressions else EXIT_OK


def ranges(console: Console, json: bool, fail_on_bug: bool, **keywords: Any) -> int:
    result = api.ranges(**keywords)
    console.answer(result.json() if json else result)
    if fail_on_bug and not any(dep.passing or dep.wrong for dep in result.dependencies):
        raise InputError("no release could be tested; see the reasons above")
    return EXIT_FAILED if fail_on_bug and any(dep.wrong for dep in result.dependencies) else EXIT_OK


def init(console: Console, **keywords: Any) -> int:
    from matrix.api.init import init

    console.answer(printable("\n".join(init(**keywords))))
    return EXIT_OK


def shell(console: Console, pin: Sequence[str], words: Sequence[str], **keywords: Any) -> int:
    from matrix.api.shell import open_shell  # The import is late because it loads uv.

    return open_shell(pins=_pins(pin), command=words, **keywords)


def try_patch(console: Console, pin: Sequence[str], json: bool, **keywords: Any) -> int:
    tried = api.try_patch(pins=_pins(pin), **keywords)
    if json:
        for note in tried.notes:
            console.warn(note)
    console.answer(tried.json() if json else tried)
    if tried.untestable and not tried.broke:
        raise MachineError(
            f"{plural(len(tried.untestable), 'cell')} could not be tested, so the patch may yet "
            "break something; see the reasons above, and run it again"
        )
    return EXIT_FAILED if tried.broke else EXIT_OK


def explain(console: Console, pin: Sequence[str], json: bool, **keywords: Any) -> int:
    explanation = api.explain(pins=_pins(pin), **keywords)
    if json and explanation.doubt:
        console.warn(f"cannot tell: {explanation.doubt}")
    console.answer(explanation.json() if json else explanation)
    return EXIT_OK if explanation.nodes else EXIT_FAILED


def shrink(console: Console, pin: Sequence[str], **keywords: Any) -> int:
    shrunk = api.shrink(pins=_pins(pin), **keywords)
    console.answer(printable(shrunk.text))
    return EXIT_OK if shrunk.path else EXIT_FAILED


def new(console: Console, **keywords: Any) -> int:
    (script, *data_files), notes = new_repro(**keywords)
    lines = [
        f"wrote {script}",
        *(f"  and {path}" for path in data_files),
        *(f"note: {n}" for n in notes),
    ]
    next_step = f"Read it, then run: {shlex.join(['bisect', '--repro', str(script)])}"
    console.answer(printable("\n".join([*lines, next_step])))
    return EXIT_OK


def show(
    console: Console,
    all: bool,
    json: bool,
    csv: bool,
    markdown: bool,
    junit: Path | None = None,
    repros: Sequence[str] = (),
    **options: Unpack[Options],
) -> int:
    with Session(options) as session:
        if junit:
            write_junit(junit, stored_cells(session, repros))
        if markdown:
            console.answer(stored_markdown(session, repros, every_row=all))
        elif json:
            write(sys.stdout, export.json_lines(stored_cells(session, repros)))
        elif csv:
            write(sys.stdout, [export.csv_text(stored_cells(session, repros))])
        else:
            console.answer(stored_text(session, repros, every_row=all))
    return EXIT_OK


def site(console: Console, **keywords: Any) -> int:
    front, *others = api.site(**keywords)
    console.answer(f"{front} and {plural(len(others), 'more page')}")
    return EXIT_OK


def summary(
    console: Console,
    since: datetime | None = None,
    site: Path | None = None,
    **options: Unpack[Options],
) -> int:
    with Session(options) as session:
        text = summary_text(session, since)
    if site:
        text.append(f"\nThe site: {api.site(site, **options)[0]} (open it in a browser)")
    console.answer(text)
    return EXIT_OK


def repros(console: Console, **keywords: Any) -> int:
    console.answer(repros_text(**keywords))
    return EXIT_OK


def recommend(console: Console, **keywords: Any) -> int:
    advice = api.recommend(**keywords)
    write(sys.stderr if advice.lock is None else sys.stdout, [advice.text])
    return EXIT_FAILED if advice.lock is None else EXIT_OK


def cache(console: Console, prune: bool, **options: Unpack[Options]) -> int:
    with Session(options) as session:
        console.answer("\n".join(cache_lines(session, prune=prune)))
    return EXIT_OK


def plan(console: Console, **options: Unpack[Options]) -> int:
    with Session(options) as session:
        console.answer(schedule.plan(session))
    return EXIT_OK


def job(console: Console, planned: str, **options: Unpack[Options]) -> int:
    with Session(options) as session:
        schedule.run_job(session, planned)
    return EXIT_OK


def triage(console: Console, **options: Unpack[Options]) -> int:
    with Session(options) as session:
        for line in schedule.triage(session):
            console.answer(line)
    return EXIT_OK


def merge(
    console: Console, stores: Sequence[Path], fail_on_regression: bool, **options: Unpack[Options]
) -> int:
    with Session(options) as session:
        copied, new = schedule.merge(session, stores, compare=fail_on_regression)
    console.answer(f"copied {plural(copied, 'record')} from {plural(len(stores), 'store')}")
    return _fail_on(console, "new regression", new)


def _pins(texts: Sequence[str]) -> dict[str, list[str]]:
    """Group `NAME==VERSION` flags by package."""
    pins: dict[str, list[str]] = {}
    for text in texts:
        name, equals, version = map(str.strip, text.partition("=="))
        if not equals:
            raise InputError(f"--pin: {text!r} is no pin; write NAME==VERSION or NAME==latest")
        pins.setdefault(name, []).append(version)
    return pins


def _fail_on(console: Console, what: str, lines: Sequence[str]) -> int:
    """Print each line with the label `what`, and return exit code 1 if there are any."""
    for line in lines:
        console(f"{what}: {line}")
    return EXIT_FAILED if lines else EXIT_OK
