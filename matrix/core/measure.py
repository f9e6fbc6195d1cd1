"""Records for performance searches: what to measure, and the results along releases."""

from dataclasses import dataclass, field

from matrix.core.findings import Blame
from matrix.core.versions import Versions

TIME, MEMORY = "time", "memory"
STAGES = {"compile-time": ("import", "build"), "run-time": ("run",)}
"""The timings available for a model -> the stages that each covers."""
LATENCY = "latency"
"""The time of one inference of a model that is already built. It is shown, and never searched."""
THRESHOLD = 1.15
SHORTEST = 0.002
"""The floor, in seconds, for a whole script's time. Differences below it are noise."""


@dataclass(frozen=True, kw_only=True)
class Measure:
    what: str
    """TIME, MEMORY, a key of STAGES, or a regex for a number that the script prints."""
    higher_is_better: bool = False
    count_imports: bool = False
    threshold: float = THRESHOLD
    """The smallest ratio that counts as a step."""


@dataclass(frozen=True)
class Estimate:
    """A value or a ratio, with its confidence interval."""

    value: float
    low: float
    high: float
    runs: int


@dataclass(frozen=True, kw_only=True)
class Span:
    """The change in a measurement between two releases."""

    before: str
    after: str
    ratio: Estimate
    """The measurement at `after` divided by the measurement at `before`."""


@dataclass(frozen=True, kw_only=True)
class Series:
    """Measurements along a package's releases, all from one command on one machine.

    Values are never compared with those of another series.
    """

    measure: Measure
    package: str
    levels: dict[str, Estimate]
    """Release -> its measurement, oldest first."""
    unmeasured: dict[str, str] = field(default_factory=dict)
    """Release -> the reason why it ran but gave no measurement."""
    steps: tuple[Span, ...] = ()
    drifts: tuple[Span, ...] = ()
    noisy: tuple[Span, ...] = ()
    """The spans that were too noisy to tell whether they hold a step."""
    locks: Versions = field(default_factory=dict)
    """Release -> the key of the lock that it ran in."""
    blames: tuple[Blame, ...] = ()
    """The blame for each of `steps`."""
    time: float = 0.0


def times_as(ratio: float, measure: Measure) -> str:
    """Say how a ratio compares one release with another.

    >>> times_as(13.2, Measure(what=TIME)), times_as(0.4, Measure(what=MEMORY))
    ('is 13 times slower', 'uses 2.5 times less memory')
    """
    size, rises = max(ratio, 1 / ratio), ratio >= 1
    times = f"{size:,.0f} times" if size >= 10 else f"{size:.3g} times"
    if measure.what == MEMORY:
        return f"uses {times} {'more' if rises else 'less'} memory"
    if measure.what == TIME or measure.what in STAGES:
        verb = {"compile-time": "compiles", "run-time": "runs"}.get(measure.what, "is")
        return f"{verb} {times} {'slower' if rises else 'faster'}"
    return f"prints a number {times} {'higher' if rises else 'lower'}"
