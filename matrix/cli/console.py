"""Progress on standard error, live in a terminal and line by line elsewhere; answers on stdout."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from matrix.redact import redact

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live
    from rich.text import Text

_QUIET_SECONDS = 5
"""In a log, the least time between two lines of status."""


class Console(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._doing: dict[object, tuple[str, float]] = {}
        self._status = ""
        self._logged: set[str] = set()
        self._last_line = 0.0
        self._live: Live | None = None
        self._guard = threading.RLock()

    def say(self, text: str) -> None:
        with self._guard:
            if self._live:
                self._live.console.print(redact(text), markup=False, highlight=False)
            else:
                print(redact(text), file=sys.stderr, flush=True)

    def status(self, text: str, *, always: bool = False) -> None:
        with self._guard:
            changed, self._status = text != self._status, text
            due = always or time.monotonic() - self._last_line > _QUIET_SECONDS
            if changed and due and not sys.stderr.isatty():
                self._last_line = time.monotonic()
                self.say(text)

    @contextlib.contextmanager
    def doing(self, text: str) -> Iterator[None]:
        token = object()
        with self._guard:
            self._doing[token] = text, time.monotonic()
            if sys.stderr.isatty():
                self._go_live()
            elif text not in self._logged and text.startswith(("installing", "waiting")):
                self._logged.add(text)
                self.say(text)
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
            self.enter_context(self._live)

    def _render(self) -> "RenderableType":
        from rich.text import Text

        now = time.monotonic()
        doing = [f"  {text} ({now - since:.0f} s)" for text, since in list(self._doing.values())]
        return Text.assemble((self._status, "bold"), ("".join(f"\n{d}" for d in doing), "dim"))


def warn(text: str) -> None:
    print(f"warning: {redact(text)}", file=sys.stderr)


def print_lines(lines: Iterable["Text"]) -> None:
    """With colour in a terminal. Never wrapped, so that a line can be searched for or pasted."""
    if not sys.stdout.isatty():
        sys.stdout.writelines(f"{line.plain}\n" for line in lines)
        return
    from rich.console import Console as Terminal

    terminal = Terminal(soft_wrap=True, highlight=False)
    for line in lines:
        terminal.print(line)
