"""Report progress to the user from any layer."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from matrix.core.utils.redact import redact
from matrix.core.utils.text import about, joined, plural


class Count(NamedTuple):
    """The state of a progress bar."""

    title: str
    done: int
    total: int | None
    share: float
    """The share of the work that is done, from 0 to 1. Slow runs weigh more."""
    seconds_left: float | None
    latest: str
    """The newest result."""

    def __str__(self) -> str:
        left = f"{about(self.seconds_left)} left" if self.seconds_left else ""
        runs = (
            f"{self.done:,} of {plural(self.total, 'run')}"
            if self.total
            else plural(self.done, "run")
        )
        return joined(f"{self.title}: {self.share:.0%}", runs, left)


class Progress:
    """Sends progress messages to a callback. The CLI subclasses this to print them."""

    def __init__(self, callback: Callable[[str], object] | None = None) -> None:
        self._callback = callback

    def __call__(self, text: str) -> None:
        """Show a line that stays."""
        if self._callback:
            self._callback(redact(text))

    def warn(self, text: str) -> None:
        self(f"warning: {text}")

    def status(self, text: str, *, frequent: bool = False) -> None:
        """Show a line until the next one, or "", replaces it. A log gets few `frequent` ones."""
        if text:
            self(text)

    def count(self, count: Count | None) -> None:
        """Show how far the current runs have come. None says that they have ended."""
        if count:
            self(str(count))

    def close(self) -> None:
        """Stop the progress display, so that another program can use the terminal."""

    @contextlib.contextmanager
    def doing(self, text: str, *, slow: bool = False) -> Iterator[None]:
        """Show an activity while it lasts. Only a `slow` one gets a line in a log."""
        self(text)
        yield
