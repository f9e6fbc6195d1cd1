"""Where every cell leads: its error, log, platform, lock and the command that reruns it.

A site may hold 100,000 cells, so what those of one setup or one case share is worked out once.
"""

import shlex
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from markupsafe import Markup

from matrix.grid.cells import Cell, Setup
from matrix.model.repro import Repro
from matrix.model.versions import as_pins, spell, version_key
from matrix.plumbing.files import digest
from matrix.plumbing.text import joined
from matrix.report import wording
from matrix.report.advice import install_notes, needs_cpu_index
from matrix.report.logs import error_text, output_text
from matrix.report.site.output import Output, day, slug, state_class
from matrix.store.keys import request_key

_PAGE_CHARACTERS = 300_000
"""Escaping makes a character five bytes at most, so a page stays under 2 MB."""
_MARKUP_CHARACTERS = 400
_LOG_CHARACTERS = 6_000


class Card(NamedTuple):
    anchor: str
    state: str
    title: str
    summary: str
    facts: str
    error: str
    log: str
    lock: str
    command: str


class RunPages:
    def __init__(self, out: Output) -> None:
        self._out = out
        self._links: dict[object, str] = {}

    def link(self, cell: Cell) -> str:
        return self._links[cell.setup, cell.case]

    def chip(self, cell: Cell, root: str) -> Markup:
        """A cell's state as a link to its run. No part of it is a repro's text."""
        state = cell.outcome or cell.state
        return Markup(
            f'<a class="s {state_class(state)}" href="{root}{self.link(cell)}">{state}</a>'
        )

    def write(self, cells: Sequence[Cell]) -> None:
        """The cells of one repro, as many to a page as fit."""
        repro = cells[0].repro
        setups = sorted(dict.fromkeys(c.setup for c in cells), key=lambda s: _order(repro, s))
        shared = {setup: _Shared(repro, setup) for setup in setups}
        place = {setup: number for number, setup in enumerate(setups)}
        for setup in shared:
            self._write_lock(setup)
        stem = f"runs/{slug(repro.name)}"
        page: list[Card] = []
        number, filled = 1, 0
        for cell in sorted(cells, key=lambda cell: (cell.case or "", place[cell.setup])):
            if filled > _PAGE_CHARACTERS:
                self._out.page(f"{stem}--{number}.html", "runs.html", repro=repro, runs=page)
                page, number, filled = [], number + 1, 0
            run = shared[cell.setup].run(cell)
            self._links[cell.setup, cell.case] = f"{stem}--{number}.html#{run.anchor}"
            page.append(run)
            filled += _MARKUP_CHARACTERS + sum(map(len, run))
        self._out.page(f"{stem}--{number}.html", "runs.html", repro=repro, runs=page)

    def _write_lock(self, setup: Setup) -> None:
        if setup.lock and (path := f"locks/{setup.lock_id}.txt") not in self._out.written:
            said = [f"Python {setup.python} on {setup.view.platform}"]
            heading = "".join(f"# {line}\n" for line in said + install_notes(setup.lock.packages))
            self._out.write(path, heading + setup.lock.requirements())


class _Shared:
    """What the runs of one repro in one setup have in common."""

    def __init__(self, repro: Repro, setup: Setup) -> None:
        self._lock = setup.lock_id
        self._anchor = f"c{digest(request_key(setup.resolution.request), self._lock)[:8]}"
        self._pins = spell(setup.pins)
        self._place = f"Python {setup.python}, {setup.view}"
        built = f"a local build of {', '.join(setup.builds)}" if setup.builds else ""
        self._notes = [built, *setup.resolution.notes]
        self._command = shlex.join(_rerun_command(repro, setup))

    def run(self, cell: Cell) -> Card:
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
        return Card(
            anchor=self._anchor + _case_anchor(cell.case),
            state=cell.outcome or cell.state,
            title=f"{cell.case}, {self._pins}" if cell.case else self._pins,
            summary=judgement.summary,
            facts=joined(*facts, by="; "),
            error=error_text(observed) if observed else "",
            log=output_text(observed, _LOG_CHARACTERS) if observed else "",
            lock=self._lock,
            command=" ".join([self._command, *map(shlex.quote, arguments)]),
        )


def _order(repro: Repro, setup: Setup) -> tuple[object, ...]:
    """Oldest first, along the repro's own package and then the others."""
    names = sorted(setup.pins, key=lambda name: (name != repro.package, name))
    return setup.view, [(name, version_key(setup.pins[name])) for name in names]


@cache
def _case_anchor(case: str | None) -> str:
    return f"-{digest(case)[:10]}" if case else ""


def _rerun_command(repro: Repro, setup: Setup) -> list[str]:
    """With uv alone and the lock's file, or with stackmatrix where there is no lock."""
    if not setup.lock:
        pins = [*as_pins(setup.pins), f"python=={setup.python}"]
        words = ["matrix", "run", f"--repro={repro.origin}", *(f"--pin={pin}" for pin in pins)]
        return [*words, "--today"] if setup.view.mode == "today" else words
    script = repro.origin if repro.origin.endswith(".py") else f"{slug(repro.name)}.py"
    cpu = needs_cpu_index(setup.lock.packages)  # `uv run` has no --torch-backend
    words = ["uvx", "--torch-backend", "cpu"] if cpu else ["uv", "run", "--no-project"]
    words += ["--python", setup.python, "--with-requirements", f"{setup.lock_id}.txt", "python"]
    words += ["-m", "pytest"] if repro.pytest else []
    return [*words, f"./{script}" if script[0] == "-" else script]
