"""Report progress to the user from any layer."""

import contextlib
from collections.abc import Callable, Iterator

from matrix.core.utils.redact import redact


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

    def status(self, text: str) -> None:
        """Show a line that the next one replaces."""
        self(text)

    def count(self, done: int, total: int) -> None:
        self(f"{done:,} of {total:,} runs done")

    def close(self) -> None:
        """Stop the progress display, so that another program can use the terminal."""

    @contextlib.contextmanager
    def doing(self, text: str, *, slow: bool = False) -> Iterator[None]:
        """Show an activity while it lasts. Only a `slow` one gets a line in a log."""
        self(text)
        yield
