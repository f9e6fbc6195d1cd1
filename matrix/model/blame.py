"""Which package a transition is due to."""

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
