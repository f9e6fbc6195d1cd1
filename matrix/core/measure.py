"""What is measured of a run, and what one series of measurements found."""

from dataclasses import dataclass, field

from matrix.core.findings import Blame
from matrix.core.versions import Versions

TIME, MEMORY = "time", "memory"
STAGES = {"compile-time": ("import", "build"), "run-time": ("run",)}
"""The times of a model, each with the stages that it covers."""
THRESHOLD = 1.15
SHORTEST = 0.002
"""Seconds. A whole script that takes less is taken to take this long, as the rest is noise."""


@dataclass(frozen=True, kw_only=True)
class Measure:
    what: str
    """One of the names above, or a pattern for a number that the script prints."""
    higher_is_better: bool = False
    count_imports: bool = False
    threshold: float = THRESHOLD
    """The least ratio that counts as a step."""


@dataclass(frozen=True)
class Estimate:
    """A value or a ratio, and its interval."""

    value: float
    low: float
    high: float
    runs: int


@dataclass(frozen=True, kw_only=True)
class Span:
    before: str
    after: str
    ratio: Estimate
    """Of `after` to `before`."""


@dataclass(frozen=True, kw_only=True)
class Series:
    """All from one command on one machine. Nothing in it is ever compared with another series."""

    measure: Measure
    package: str
    levels: dict[str, Estimate]
    """By release, oldest first."""
    unmeasured: dict[str, str] = field(default_factory=dict)
    """The releases that were run and have no measure, each with the reason."""
    steps: tuple[Span, ...] = ()
    drifts: tuple[Span, ...] = ()
    noisy: tuple[Span, ...] = ()
    """Where it is not known whether there is a step."""
    locks: Versions = field(default_factory=dict)
    """By release, the key of the lock that it ran in."""
    blames: tuple[Blame, ...] = ()
    """One for each step."""
    time: float = 0.0
