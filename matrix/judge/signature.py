"""Reduce a failure to a signature that can be compared, and to a one-line summary."""

import re
from collections.abc import Iterator
from functools import lru_cache

from matrix.core.observation import Frame, Observation, Raised
from matrix.core.utils.text import one_line, plain
from matrix.judge.printed import failure_lines

# These patterns are removed from both summaries and signatures.
_CLUTTER = (
    # Native stack traces, as TVM and torch put them in a message.
    r"^(Stack trace:|Exception raised from |Traceback \(most recent call last\):).*\n?",
    r"^\s*(frame #\d+|\[bt\] \(\d+\)|\d+: (0x|\w+::|TVM|operator\(\)|void )).*\n?",
    r"^\s*(at \S+:\d+|File \".*\", line \d+.*)$\n?",
    r"\[\d\d:\d\d:\d\d(\.\d+)?\] ?",
    # A C++ source position, and the function's signature that may follow it.
    r"(?<!\S)\S+\.(cc|cpp|cu|c|h|hpp)\"?:\d+:? ?"
    r"((?:[\w:<>,*&]+ ){0,6}?[\w:<>]+::[\w:<>~]+\((?:[^()\n]|\([^()\n]*\))*\)( const)?"
    r"( \[with [^\]\n]*\])? ?)?",
)

# This matches source files, and local paths, whose folders were recorded as `<name>` or `~`.
_PATH = re.compile(
    r"(?<![\w/])(<[\w-]+>|~|/tmp|/var|/proc|/dev/shm)(/[\w.+@~-]+)+/?"
    r"|(?<![\w/])(/[\w.+@~-]+){2,}\.(py|so|dylib|cc|cpp|cu|c|h|hpp|rs)\b"
)
# Any other name with slashes, such as the graph node /layers/0/Conv_2, is kept unchanged.
_NAME = re.compile(r"(?<![\w/])((?:/[\w.-]*\w){2,})")

# These replacements are applied to signatures, in this order.
_NOISE = (
    (r"x and y (?=nan|[+-]inf)", ""),
    (r"\b0x[0-9a-fA-F]+\b", "#"),
    (r"\b(?=[a-f-]*\d)[0-9a-f]{8}(-?[0-9a-f]{4,})*\b", "#"),
    (r"\btmp[a-z0-9_]{8}\b", "<path>"),
    (r"\b(s|u|zuf|zf|lv|gv|var|tmp|val_)\d+\b", r"\1#"),
    (r"(?<=[a-z])_\d+\b", "_#"),
    (r"\bnp\.(?:\w+\(([^()]*)\)|(True|False)_)", r"\1\2"),  # a scalar, as numpy 2 prints it
    (r"\b\d+(\.\d+)+(\.?(a|b|rc|post|dev)\d+)*(\+[\w.]+)?(?![\w+-])", "0"),  # a version
    (r"(?<=\d)T(?=\d\d:)", " "),
    (r"(?<![\w.])[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[a-zA-Z]{0,2}\b\.?", "#"),
    (r"(?<![\w.])[-+]?(nan|inf)\b", "#"),
    (r"(?<=[\[ ])\s*(True|False)(?=\s*[\],]|\s+(True|False))", "#"),
    (r"([\[(]+\s*)?#([\s,.#\[\]()]*#)?([\s,]*[\])]+)?", "#"),
    (r"\s+", " "),
)

# After its headline, a numpy or torch comparison lists values, in words that change.
_VALUES = re.compile(
    r"\n\s*(Mismatch(ed elements| at|:)|ACTUAL:|x: array|Max absolute).*", re.DOTALL
)
_LIST = re.compile(r"(?<![\w.'])('[^'\n,]*'|[\w.]+)(, ('[^'\n,]*'|[\w.]*\w))+")
_MESSAGE_ENDS = 10_000


@lru_cache(maxsize=4096)  # A case often fails with the same message on many releases.
def tidy(message: str) -> str:
    """Return a message without colour codes, native stack traces and source positions."""
    if len(message) > 2 * _MESSAGE_ENDS:
        message = f"{message[:_MESSAGE_ENDS]}\n{message[-_MESSAGE_ENDS:]}"
    message = plain(message)
    for pattern in _CLUTTER:
        message = re.sub(pattern, "", message, flags=re.MULTILINE)
    return message.strip()


@lru_cache(maxsize=4096)
def normalise(message: str) -> str:
    """Return a message without the parts that vary between runs or between builds.

    >>> normalise("shape s77 at 0x7f3a: got [1.5, nan, -2e-09] for float32")
    'shape s# at #: got # for float32'
    """
    parts = _NAME.split(_PATH.sub("<path>", _VALUES.sub("", tidy(message))))
    for pattern, replacement in _NOISE:
        parts[::2] = (re.sub(pattern, replacement, part) for part in parts[::2])
    message = "".join(parts)
    # A list of names may come from a set, in a new order in every process.
    return _LIST.sub(lambda names: ", ".join(sorted(names[0].split(", "))), message).strip()


def signature(observation: Observation, source: str = "") -> str:
    """Return a key that is equal for runs of the script `source` that fail in the same way."""
    line = script_line(observation.frames)
    if observation.stopped:
        return observation.stopped
    if observation.signal:
        return f"{observation.signal} at {line}"
    if errors := list(_relevant_errors(observation.errors)):
        # Many tests may fail in the same way, which counts as one failure.
        return " <- ".join(dict.fromkeys(map(_error_signature, errors)))
    printed = sorted(set(map(normalise, _failure_lines(observation, source))))
    return f"exit {observation.exit_code} at {line}: {' '.join(printed)}"


def failure_site(observation: Observation) -> tuple[object, ...]:
    """Return a key that is equal for models that fail at the same place in a package.

    The names and sizes in the models do not affect it.
    """
    errors = list(_relevant_errors(observation.errors))
    frames = observation.stack or (errors[0].frames if errors else ())
    inside = [(frame.file, frame.line) for frame in frames if frame.origin == "package"]
    return observation.stopped, observation.signal, *(e.type for e in errors[:1]), *inside[-1:]


def summary(observation: Observation, source: str = "") -> str:
    """Return one line that says how a run failed."""
    match observation.stopped:
        case "timeout":
            return f"timeout: still running after {observation.timeout:g} s"
        case "memory":
            return f"out of memory: over {observation.memory_limit / 1e9:.3g} GB resident"
        case "outside":
            return f"killed from outside by {observation.signal}"
    if observation.signal:
        place = f" in {observation.stack[-1].function}" if observation.stack else ""
        return observation.signal + place.removesuffix(" in <module>")
    if error := next(_relevant_errors(observation.errors), None):
        detail = tidy(error.message) or script_line(error.frames)
        return one_line(f"{error.type}: {detail}" if detail else error.type)
    last_line = next(
        iter(_failure_lines(observation, source)), observation.stderr.strip().rpartition("\n")[2]
    )
    return one_line(f"exit {observation.exit_code}: {tidy(last_line)}".removesuffix(": "))


def script_line(frames: tuple[Frame, ...]) -> str:
    """Return the source line of the innermost frame that is in the script."""
    return next((frame.text for frame in reversed(frames) if frame.origin == "script"), "")


def _relevant_errors(errors: tuple[Raised, ...]) -> Iterator[Raised]:
    """Yield the exceptions that say what went wrong, without wrappers and bare exit codes."""
    for error, inner in zip(errors, (*errors[1:], None), strict=False):
        wrapper = inner is not None and inner.link == "cause"
        bare_exit = error.type == "SystemExit" and error.message.lstrip("-").isdigit()
        if not wrapper and not bare_exit:
            yield error


def _error_signature(error: Raised) -> str:
    # Two checks of one script may fail with the same words, or with none.
    anonymous = error.type == "AssertionError" or not error.message
    place = f" at {script_line(error.frames)}" if anonymous else ""
    return f"{error.type}{place}: {normalise(error.message)}"


def _failure_lines(observation: Observation, source: str) -> list[str]:
    return failure_lines(plain(observation.stdout), plain(observation.stderr), source)
