"""A cell, which is the result of one repro or case in one environment, and its parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from matrix.core.lock import Lock, Resolution
from matrix.core.repro import Repro
from matrix.core.store.keys import lock_key, request_key
from matrix.core.utils.text import joined, plural
from matrix.core.versions import Versions, format_versions, local_label
from matrix.engine.subject import Subject
from matrix.judge.outcome import Outcome
from matrix.judge.verdict import Judgement, Rules, Verdict

State = Verdict | Literal["flaky", "affected", "not compared", "not tested there"]
"""A verdict, or one of the words for a pass that must not be shown as one."""


@dataclass(frozen=True, order=True)
class View:
    """A platform and resolution mode. Cells of different views are never compared or merged."""

    platform: str
    mode: str

    def __str__(self) -> str:
        return f"{self.platform}, resolved {'as of today' if self.mode == 'today' else 'by date'}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """One environment, and every request that resolved to it."""

    resolutions: tuple[Resolution, ...]

    @cached_property
    def resolution(self) -> Resolution:
        """The resolution that represents this environment: the one with the most pins."""
        return max(
            self.resolutions,
            key=lambda resolution: (len(resolution.pins), request_key(resolution.request)),
        )

    @cached_property
    def lock(self) -> Lock | None:
        return self.resolution.lock

    @cached_property
    def lock_id(self) -> str:
        return lock_key(self.lock) if self.lock else ""

    @cached_property
    def id(self) -> str:
        return f"{request_key(self.resolution.request)} {self.lock_id}"

    @cached_property
    def asked(self) -> Versions:
        """The pins of all the requests, merged."""
        return {
            name: v
            for resolution in self.resolutions
            for name, v in sorted(resolution.pins.items())
        }

    @cached_property
    def pins(self) -> Versions:
        """The pins for display, labelled so that a --find-links wheel differs from the release."""
        return {name: self.versions[name] for name in self.asked}

    @cached_property
    def versions(self) -> Versions:
        versions = (self.lock.packages if self.lock else {}) | self.asked
        return versions | {name: local_label(versions[name]) for name in self.builds}

    @cached_property
    def builds(self) -> list[str]:
        """The packages that were installed from local wheels."""
        return sorted(self.lock.builds) if self.lock else []

    @cached_property
    def variant(self) -> str:
        """A description of how this differs from a plain environment with the same pins."""
        extra = min((resolution.request.extra for resolution in self.resolutions), key=len)
        added = [*extra] if len(extra) < 4 else [plural(len(extra), "added requirement")]
        local = {name: self.versions[name] for name in self.builds if name not in self.asked}
        return joined(*added, format_versions(local))

    @cached_property
    def python(self) -> str:
        return self.resolution.request.python

    @cached_property
    def view(self) -> View:
        return View(self.resolution.request.platform, self.resolution.mode)


class Cell(Struct, frozen=True, kw_only=True, eq=False):
    """The result of one repro, or of one of its cases, in one environment."""

    subject: Subject
    case: str | None
    setup: Setup
    judgement: Judgement
    time: float = 0.0
    operator: str = ""
    stage: str = ""
    outcome: Outcome | None = None
    """The outcome, if this is a case of a suite."""
    loading: float = 0.0
    is_test: bool = False
    measured: Literal["", "affected", "not compared"] = ""
    """For a repro that measures, what keeps a run that ended well from being a pass."""
    largest_error: float | None = None
    """For a model, the largest absolute difference from the reference's outputs."""

    @property
    def repro(self) -> Repro:
        return self.subject.repro

    @property
    def state(self) -> State:
        if self.judgement.elsewhere:
            return "not tested there"
        return "flaky" if self.judgement.flaky else self.measured or self.judgement.verdict

    @property
    def shown(self) -> str:
        """The word for this cell in every table, page and data file."""
        return self.outcome or self.state

    @property
    def is_broken(self) -> bool:
        return self.judgement.verdict == "bug" or self.measured == "affected"

    @property
    def title(self) -> str:
        """What a visitor would call it: an operator's name, or a bug's title."""
        title = self.repro.title[:200].removesuffix(".") or self.repro.name
        if self.outcome:
            return self.operator
        return f"{title} ({self.case})" if self.case else title

    @property
    def label(self) -> str:
        if self.case and self.is_test and self.case.startswith(self.repro.name):
            return self.case
        return f"{self.repro.name} ({self.case})" if self.case else self.repro.name


@dataclass(frozen=True, kw_only=True)
class Results:
    """All the stored results of one repro."""

    subject: Subject
    rules: Rules
    cells: list[Cell]

    @property
    def repro(self) -> Repro:
        return self.rules.repro


def without_log(cell: Cell) -> Cell:
    return replace(cell, judgement=replace(cell.judgement, observation=None))
