"""An observation as text for a person: its error as a traceback, and its output."""

from matrix.observation import Frame, Observation
from matrix.signature import plain, summary

_JOINS = {"": "", "cause": "Caused by:", "context": "While handling:"}


def error_text(run: Observation, frames: int = 12, limit: int = 3000) -> str:
    """Outermost exception first, each with its innermost frames."""
    lines = []
    for error in run.errors:
        lines += [_JOINS[error.link], *_frames(error.frames, frames), excerpt(str(error), limit)]
    if run.signal or run.stopped:
        lines += [*_frames(run.stack, frames), summary(run)]
    if not lines and run.failed:
        lines = [summary(run)]
    return printable("\n".join(filter(None, lines)))


def output_text(run: Observation, limit: int) -> str:
    streams = {"stdout": run.stdout.rstrip(), "stderr": run.stderr.rstrip()}
    return "\n".join(f"[{name}]\n{excerpt(text, limit)}" for name, text in streams.items() if text)


def excerpt(text: str, limit: int) -> str:
    text = text.strip()
    if len(text) > limit:
        gap = f"[... {len(text) - limit:,} characters ...]"
        text = "\n".join([text[: limit // 2], gap, text[-limit // 2 :]])
    return printable(text)


def printable(text: str) -> str:
    """Without the control characters that would command a terminal, or break XML."""
    return plain(text).translate(_CONTROLS)


_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160), 0xFFFE, 0xFFFF], "\ufffd")


def _frames(frames: tuple[Frame, ...], limit: int) -> list[str]:
    """The repro's own lines, and the innermost of the rest."""
    lines: list[str] = []
    for number, frame in enumerate(frames):
        if frame.origin == "script" or number >= len(frames) - limit:
            lines.append(f"  {frame.file}:{frame.line} in {frame.function}")
            lines += [f"    {frame.text}"] * bool(frame.text)
        elif lines[-1:] != ["  ..."]:
            lines.append("  ...")
    return lines
