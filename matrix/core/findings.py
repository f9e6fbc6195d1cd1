"""Records of what a search found out about a transition or a model. Most are stored."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Blame:
    """The result of checking which package's change caused a transition."""

    status: Literal["confirmed", "elsewhere", "unknown"]
    cause: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()
    """The packages that had to change along with the cause, and so may be the real culprit."""
    together: bool = False
    """True if the cause flips the verdict only together with the searched package's later release.
    """
    cpus: tuple[str, ...] = ()
    """The CPUs that the two sides ran on, if they have none in common. That may be the cause."""
    differences: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Proof:
    """The commit that caused a transition, with the evidence."""

    sha: str
    subject: str
    evidence: str
    link: str | None = None


@dataclass(frozen=True, kw_only=True)
class Node:
    """A faulty node of a model."""

    node: str
    """The node's name in the model, or the name of its first output if it has none."""
    op: str
    outcome: str
    summary: str


@dataclass(frozen=True, kw_only=True)
class Explained:
    """The faulty nodes that were found in a model."""

    groups: tuple[tuple[Node, ...], ...] = ()
    """The faulty nodes, in groups whose members fail only together."""
    nodes: int = 0
    """The number of nodes in the whole model."""
    doubt: str = ""
    """A remaining failure, and why no node could be blamed for it."""


NATIVE = "untried: native"
"""The status of a native-code commit, which stays a suspect even if nothing links it to the bug."""


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """A commit that may have caused a failure."""

    commit: str
    subject: str
    reasons: tuple[str, ...]
    """What links the commit to the failure. Empty if nothing does."""
    status: str = "untried"


@dataclass(frozen=True, kw_only=True)
class Suspects:
    commits: int = 0
    ranked: tuple[Suspect, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Regression:
    """One cause of failures that are new in a build, with a script that shows it."""

    title: str
    operators: tuple[str, ...]
    outcome: str
    """A suite's outcome, or `slower`."""
    cases: tuple[str, ...]
    failure: str
    script: str
    """The text of the script, which passes on the old build and fails on the new."""
    commands: tuple[str, str]
    """The commands that run the script, saved as `repro.py`, on the old and the new build."""
    runs: int
    """The number of fresh processes in which that was seen, on each build."""
    commit: Proof | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """What changed between two builds of a package."""

    package: str
    old: str
    new: str
    only: tuple[str, ...] = ()
    """The globs that chose the cases, if any did."""
    cases: dict[str, int] = field(default_factory=dict)
    """The number of cases from each source that both builds could be tested on."""
    fixed: tuple[str, ...] = ()
    regressions: tuple[Regression, ...] = ()
    unconfirmed: dict[str, str] = field(default_factory=dict)
    """Cases that passed and then did not, but prove nothing, each with the reason."""
    newly_wrong: tuple[str, ...] = ()
    """Cases that the old build refused or failed on, and for which the new gives a wrong result."""
    notes: tuple[str, ...] = ()
    platform: str = ""
    cpu: str = ""
    time: float = 0.0
