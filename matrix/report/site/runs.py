"""Where every cell leads: its error, log, platform, lock and the command that reruns it.

A site may hold 100,000 cells, so what those of one setting or one case share is worked out once.
"""

import shlex
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from markupsafe import Markup

from matrix.files import digest
from matrix.lock import as_pins, spell, version_key
from matrix.report import wording
from matrix.report.advice import install_notes, needs_cpu_index
from matrix.report.cells import Cell, Setting
from matrix.report.logs import error_text, output_text
from matrix.report.site.output import Output, day, slug, state_class
from matrix.repro import Repro

_PAGE_CHARACTERS = 300_000
"""Escaping makes a character five bytes at most, so a page stays under 2 MB."""
_MARKUP_CHARACTERS = 400
_LOG_CHARACTERS = 6_000


class Run(NamedTuple):
    anchor: str
    state: str
    title: str
    summary: str
    facts: str
    error: str
    log: str
    lock: str
    command: str


class Runs:
    def __init__(self, out: Output) -> None:
        self._out = out
        self._links: dict[object, str] = {}

    def link(self, cell: Cell) -> str:
        return self._links[cell.setting, cell.case]

    def chip(self, cell: Cell, root: str) -> Markup:
        """A cell's state as a link to its run. No part of it is a repro's text."""
        state = cell.outcome or cell.state
        return Markup(
            f'<a class="s {state_class(state)}" href="{root}{self.link(cell)}">{state}</a>'
        )

    def write(self, cells: Sequence[Cell]) -> None:
        """The cells of one repro, as many to a page as fit."""
        repro = cells[0].repro
        settings = sorted(dict.fromkeys(c.setting for c in cells), key=lambda s: _order(repro, s))
        shared = {setting: _Shared(repro, setting) for setting in settings}
        place = {setting: number for number, setting in enumerate(settings)}
        for setting in shared:
            self._write_lock(setting)
        stem = f"runs/{slug(repro.name)}"
        page: list[Run] = []
        number, filled = 1, 0
        for cell in sorted(cells, key=lambda cell: (cell.case or "", place[cell.setting])):
            if filled > _PAGE_CHARACTERS:
                self._out.page(f"{stem}--{number}.html", "runs.html", repro=repro, runs=page)
                page, number, filled = [], number + 1, 0
            run = shared[cell.setting].run(cell)
            self._links[cell.setting, cell.case] = f"{stem}--{number}.html#{run.anchor}"
            page.append(run)
            filled += _MARKUP_CHARACTERS + sum(map(len, run))
        self._out.page(f"{stem}--{number}.html", "runs.html", repro=repro, runs=page)

    def _write_lock(self, setting: Setting) -> None:
        if setting.lock and (path := f"locks/{setting.lock.id}.txt") not in self._out.written:
            said = [f"Python {setting.python} on {setting.view.platform}"]
            heading = "".join(f"# {line}\n" for line in said + install_notes(setting.lock.packages))
            self._out.write(path, heading + setting.lock.requirements())


class _Shared:
    """What the runs of one repro in one setting have in common."""

    def __init__(self, repro: Repro, setting: Setting) -> None:
        lock = setting.lock
        self._lock = lock.id if lock else ""
        self._anchor = f"c{digest(setting.resolution.request.id, self._lock)[:8]}"
        self._pins = spell(setting.pins)
        self._place = f"Python {setting.python}, {setting.view}"
        built = [f"a local build of {', '.join(setting.builds)}"] * bool(setting.builds)
        self._notes = [*built, *setting.resolution.notes]
        self._command = shlex.join(_rerun_command(repro, setting))

    def run(self, cell: Cell) -> Run:
        judgement, observed = cell.judgement, cell.judgement.observation
        facts = [
            self._place,
            day(cell.time),
            cell.stage and f"reached {cell.stage}",
            wording.counts(judgement),
            f"{observed.cpu_seconds:.1f} CPU s" if observed else "",
            *self._notes,
        ]
        arguments = cell.repro.arguments(cell.case) if self._lock else ()
        return Run(
            anchor=self._anchor + _case_anchor(cell.case),
            state=cell.outcome or cell.state,
            title=f"{cell.case}, {self._pins}" if cell.case else self._pins,
            summary=judgement.summary,
            facts="; ".join(filter(None, facts)),
            error=error_text(observed) if observed else "",
            log=output_text(observed, _LOG_CHARACTERS) if observed else "",
            lock=self._lock,
            command=" ".join([self._command, *map(shlex.quote, arguments)]),
        )


def _order(repro: Repro, setting: Setting) -> tuple[object, ...]:
    """Oldest first, along the repro's own package and then the others."""
    names = sorted(setting.pins, key=lambda name: (name != repro.package, name))
    return setting.view, [(name, version_key(setting.pins[name])) for name in names]


@cache
def _case_anchor(case: str | None) -> str:
    return f"-{digest(case)[:10]}" if case else ""


def _rerun_command(repro: Repro, setting: Setting) -> list[str]:
    """With uv alone and the lock's file, or with stackmatrix where there is no lock."""
    if not setting.lock:
        pins = [*as_pins(setting.pins), f"python=={setting.python}"]
        words = ["matrix", "run", f"--repro={repro.origin}", *(f"--pin={pin}" for pin in pins)]
        return words + ["--today"] * (setting.view.mode == "today")
    script = repro.origin if repro.origin.endswith(".py") else f"{slug(repro.name)}.py"
    cpu = needs_cpu_index(setting.lock.packages)  # `uv run` has no --torch-backend
    words = ["uvx", "--torch-backend", "cpu"] if cpu else ["uv", "run", "--no-project"]
    words += ["--python", setting.python, "--with-requirements", f"{setting.lock.id}.txt", "python"]
    return [*words, *["-m", "pytest"] * repro.pytest, f"./{script}" if script[0] == "-" else script]
