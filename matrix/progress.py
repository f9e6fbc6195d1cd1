"""How the lower layers tell the user what is going on."""

from contextlib import AbstractContextManager
from typing import Protocol


class Progress(Protocol):
    def say(self, text: str) -> None:
        """A line that stays."""

    def doing(self, text: str) -> AbstractContextManager[None]:
        """Something under way, shown while it lasts."""


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.{0 if count >= 100 * scale else 1}f} {unit}"
    return f"{count / 1e3:.0f} kB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
