"""Print answers to stdout, and progress to stderr: live in a terminal, else line by line."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TextIO

from matrix.core.utils.progress import Count, Progress
from matrix.core.utils.redact import redact
from matrix.core.utils.text import joined

if TYPE_CHECKING:
    from rich.console import RenderableType, RichCast
    from rich.live import Live

_QUIET_SECONDS = 20
"""How long a log stays without a line before it gets one about progress."""
_BAR_WIDTH = 30


def write(stream: TextIO, texts: Iterable[str]) -> None:
    """Write and flush, discarding further output if the pipe is closed, as by `head`.

    The command carries on, so that its exit code is still correct.
    """
    try:
        stream.writelines(texts)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Console(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._doing: dict[object, tuple[str, float]] = {}
        self._status = ""
        self._count: Count | None = None
        self._has_shown_verdict = False
        self._logged: set[str] = set()
        self._last_line = time.monotonic()
        self._live: Live | None = None
        self._guard = threading.RLock()

    def __call__(self, text: str) -> None:
        with self._guard:
            self._last_line = time.monotonic()
            if self._live:
                self._live.console.print(redact(text), markup=False, highlight=False)
            else:
                write(sys.stderr, [redact(text), "\n"])

    def status(self, text: str, *, frequent: bool = False) -> None:
        with self._guard:
            changed, self._status = text not in ("", self._status), text
            if changed and not sys.stderr.isatty() and (not frequent or self._has_been_quiet()):
                self(text)

    def count(self, count: Count | None) -> None:
        """Move the bar. A log gets a line for the first verdict, and then one every so often."""
        with self._guard:
            self._count = count
            # A search's status says more than the count of its latest few runs.
            if not count or sys.stderr.isatty() or self._status:
                return
            first = count.latest and not self._has_shown_verdict
            if first or self._has_been_quiet():
                self._has_shown_verdict |= bool(count.latest)
                self(joined(str(count), count.latest, by="; "))

    def _has_been_quiet(self) -> bool:
        return time.monotonic() - self._last_line > _QUIET_SECONDS

    def answer(self, shown: "RenderableType | RichCast") -> None:
        """Print a result, in colour in a terminal. Lines are unwrapped, so they can be pasted."""
        self.close()
        if isinstance(shown, str) or not sys.stdout.isatty():
            write(sys.stdout, [str(shown), "\n"])
            return
        from rich.console import Console as Terminal

        Terminal(soft_wrap=True, highlight=False).print(shown)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    @contextlib.contextmanager
    def doing(self, text: str, *, slow: bool = False) -> Iterator[None]:
        token = object()
        with self._guard:
            self._doing[token] = text, time.monotonic()
            if sys.stderr.isatty():
                self._go_live()
            elif slow and text not in self._logged:
                self._logged.add(text)
                self(text)
        try:
            yield
        finally:
            del self._doing[token]

    def _go_live(self) -> None:
        if not self._live:
            from rich.console import Console as Terminal
            from rich.live import Live

            self._live = Live(
                console=Terminal(stderr=True), get_renderable=self._render, transient=True
            )
            self._live.start()

    def _render(self) -> "RenderableType":
        from rich.text import Text

        now = time.monotonic()
        doing = [f"  {text} ({now - since:.0f} s)" for text, since in list(self._doing.values())]
        text = Text(self._status, "bold")
        if not self._status and (count := self._count):
            filled = round(count.share * _BAR_WIDTH)
            text.append("━" * filled, "green").append("─" * (_BAR_WIDTH - filled), "dim")
            text.append(f" {count}").append(count.latest and f"\n  {count.latest}", "not bold")
        return text.append("".join(f"\n{line}" for line in doing), "dim not bold")
