"""The nodes of a model that are at fault in one lock."""

from dataclasses import dataclass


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
