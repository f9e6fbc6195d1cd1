"""How the lower layers tell the user what is going on."""

import contextlib
from collections.abc import Callable, Iterator

from matrix.core.utils.redact import redact


class Progress:
    """Hands each line to a callback. The commands show them with a subclass."""

    def __init__(self, callback: Callable[[str], object] | None = None) -> None:
        self._callback = callback

    def __call__(self, text: str) -> None:
        """A line that stays."""
        if self._callback:
            self._callback(redact(text))

    def warn(self, text: str) -> None:
        self(f"warning: {text}")

    def status(self, text: str) -> None:
        """A line that the next one replaces."""
        self(text)

    def count(self, done: int, total: int) -> None:
        self(f"{done:,} of {total:,} runs done")

    def close(self) -> None:
        """Leave the terminal to something else."""

    @contextlib.contextmanager
    def doing(self, text: str, *, slow: bool = False) -> Iterator[None]:
        """Something under way. What is `slow` is worth a line in a log."""
        self(text)
        yield
