"""What a search can find out about a transition or a model. Most of these records are stored."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Blame:
    status: Literal["confirmed", "elsewhere", "unknown"]
    cause: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()
    """What had to move with the cause, and so may be at fault in its place."""
    together: bool = False
    """The cause flips the verdict only beside the searched package's later release."""
    differences: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Proof:
    sha: str
    subject: str
    evidence: str
    link: str | None = None


@dataclass(frozen=True, kw_only=True)
class Node:
    node: str
    """Its name in the model, or that of its first output if it has none."""
    op: str
    outcome: str
    summary: str


@dataclass(frozen=True, kw_only=True)
class Explained:
    groups: tuple[tuple[Node, ...], ...] = ()
    """The nodes of a group fail only together."""
    nodes: int = 0
    """In the whole model."""
    doubt: str = ""
    """A failure that is left, and why no node is named for it."""


NATIVE = "untried: native"
"""The status of a commit that stays a suspect even if it shares no word with the failure."""


@dataclass(frozen=True, kw_only=True)
class Suspect:
    commit: str
    subject: str
    reasons: tuple[str, ...]
    """Empty if it shares nothing with the failure."""
    status: str = "untried"


@dataclass(frozen=True, kw_only=True)
class Suspects:
    commits: int = 0
    ranked: tuple[Suspect, ...] = ()
