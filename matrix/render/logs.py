"""Format an observation for a person to read: its error as a traceback, and its output."""

import re

from matrix.core.observation import Frame, Observation
from matrix.core.utils.text import plain
from matrix.judge.signature import summary

_JOINS = {"": "", "cause": "Caused by:", "context": "While handling:"}
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def error_text(run: Observation, frames: int = 12, limit: int = 3000) -> str:
    """Return a run's traceback: the outermost exception first, each with its innermost frames."""
    if not run.failed and not run.errors:
        return ""
    lines = []
    for error in run.errors:
        lines += [_JOINS[error.link], *_frames(error.frames, frames), excerpt(str(error), limit)]
    if run.signal or run.stopped:
        lines += [*_frames(run.stack, frames), summary(run)]
    return printable("\n".join(filter(None, lines)) or summary(run))


def output_text(run: Observation, limit: int) -> str:
    """Return a run's stdout and stderr, each shortened to about `limit` characters."""
    streams = {"stdout": run.stdout.rstrip(), "stderr": run.stderr.rstrip()}
    return "\n".join(f"[{name}]\n{excerpt(text, limit)}" for name, text in streams.items() if text)


def excerpt(text: str, limit: int) -> str:
    """Return the text made printable, with its middle cut out if it is longer than `limit`."""
    text = text.strip()
    if len(text) > limit:
        gap = f"[... {len(text) - limit:,} characters ...]"
        text = "\n".join([text[: limit // 2], gap, text[-limit // 2 :]])
    return printable(text)


def printable(text: str) -> str:
    """Replace the control characters that would command a terminal or break XML."""
    return _CONTROLS.sub("\ufffd", plain(text))


def _frames(frames: tuple[Frame, ...], limit: int) -> list[str]:
    """Format the repro's own frames and the innermost `limit` frames, and elide the rest."""
    lines: list[str] = []
    for number, frame in enumerate(frames):
        if frame.origin == "script" or number >= len(frames) - limit:
            lines.append(f"  {frame.file}:{frame.line} in {frame.function}")
            if frame.text:
                lines.append(f"    {frame.text}")
        elif lines[-1:] != ["  ..."]:
            lines.append("  ...")
    return lines
