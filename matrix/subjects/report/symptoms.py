"""Turn the errors and output that a report quotes into patterns that match its bug. Pure."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from matrix.core.utils.text import plain
from matrix.judge.signature import tidy
from matrix.subjects.report.tokens import as_numpy_1_prints

_LONGEST = 300
_ENDINGS = "Error|Exception|Fail|NotImplemented|InvalidArgument|InvalidGraph|Unsupported"
_KIND = rf"(?:\w+\.){{0,8}}(\w*(?:{_ENDINGS}))"
_ERROR = re.compile(
    rf"(?:^(?:E {{3}}|[#/>=-]+ ?)?|`|(?<=: )|(?<=\] )|(?<=-- ))\s*{_KIND}(?:: *(.*)|:?$)"
)
_REST_OF_SPAN = re.compile(r"((?:[^`]|(?<!\S)`[^`]*`)*)`")
"""Text up to the backtick that closes it. A backtick after a space opens an inner span."""
_AFTER_TRACEBACK = re.compile(r"(?:\w+\.){0,8}([A-Z]\w+)(?:: *(.*)|$)")
_WARNING = re.compile(r"\b(\w*Warning): *(.*)|\[(W):onnxruntime[^\]]*\] (.*)")
_SIGNALS = {
    "SIGSEGV": r"seg(mentation)?[ -]?fault|sigsegv|signal 11\b|exit code 139|access violation"
    r"|exc_bad_access",
    "SIGFPE": r"floating[ -]point exception|sigfpe",
    "SIGABRT": r"aborted( \(core|$)|abort trap|(zsh:|\d) +(abort|iot)\b|sigabrt"
    r"|signal 6\b|exit code 134",
    "SIGBUS": r"bus error|sigbus",
    "SIGILL": r"illegal instruction|sigill",
}
_VARYING = re.compile(
    r"(?:[A-Za-z]:|[\w.~<>-]*)(?:[\\/][\w.+@~-]+){2,}|\b0x[0-9a-fA-F]+\b|\b(?:s|u|lv|gv|val_)\d+\b"
    r"|(?<![\w.])[-+]?\d[\d.]*(?:e[-+]?\d+)?\w{0,6}"
)
_WORDS = re.compile(r"[^\W\d]{2,}")
_OPERAND = re.compile(r"(?<=')\w+(?=')|\b(?:int|float|str|bytes|list|tuple|dict|NoneType)\b")
_MASKED = re.compile(r"<(?:version|address|clock)>")
_GAP = re.compile(r"\.\.\.|\u2026|\S+\.(?:cc|cpp|cu|h|hpp)\"?:\d+")
_NUMBER = re.compile(
    r"(?<![\w.])(-?\d+\.\d+(?:e[-+]?\d+)?|-?\d+e[-+]?\d+|-?\d+\.?|True|False|nan|-?inf)(?![\w.])"
)


class Quoted(NamedTuple):
    """An exception or a warning, as a report quotes it."""

    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" if self.message else self.kind

    @property
    def first_line(self) -> "Quoted":
        return self._replace(message=self.message.partition("\n")[0][:_LONGEST])

    @property
    def last_sentence(self) -> "Quoted":
        """The last line with enough words to know the error by, or else the first line."""
        wordy = [x for x in self.message.split("\n") if len(_WORDS.findall(x)) > 3]
        return self._replace(message=wordy[-1][:_LONGEST]) if wordy else self.first_line

    @property
    def pattern(self) -> str:
        """A regular expression for the message, which allows other paths and numbers.

        A long message is matched without the exception's type, since releases rename types.
        """
        parts = [_loose_pattern(part) for part in _GAP.split(self.message)[:4] if part.strip(" :")]
        words = len(_WORDS.findall(self.message))
        if not words:
            parts = [_escaped(self.message)] if self.message else []
        opening = re.escape(self.kind) + (r":\s.*" if parts else r"\b")
        return ("" if words > 3 else opening) + r"[\s\S]*".join(parts)

    def is_reworded(self, other: "Quoted") -> bool:
        """Tell whether both have one class, and one only adds words to the other.

        Words at the end may give another cause, so they count only after a long common start.
        """
        words = (re.findall(r"\w+", each.message.lower()) for each in (self, other))
        short, long = sorted(words, key=len)
        rest = iter(long)
        ends_alike = len(short) > 3 and short[-1] == long[-1]
        starts_alike = len(short) > 11 and short == long[: len(short)]
        return self.kind == other.kind and (
            starts_alike or (ends_alike and all(word in rest for word in short))
        )

    def has_the_operands_of(self, other: "Quoted") -> bool:
        """Tell whether both have one class and name the same things, in whatever words.

        >>> new = Quoted("TypeError", "'<' not supported between instances of 'float' and 'str'")
        >>> new.has_the_operands_of(Quoted("TypeError", "unorderable types: float() < str()"))
        True
        """
        ours, theirs = (set(_OPERAND.findall(each.message)) for each in (self, other))
        return self.kind == other.kind and len(ours) > 1 and ours == theirs


def errors_in(text: str) -> list[Quoted]:
    lines, errors, in_traceback = _lines(text), [], False
    for number, line in enumerate(lines):
        match = _ERROR.search(line.strip()) or (in_traceback and _AFTER_TRACEBACK.match(line))
        in_traceback = "Traceback (most" in line or (in_traceback and (line[:1] == " " or not line))
        if not match or match[1].endswith(("Warning", "KeyboardInterrupt")):
            continue
        plain_word = match[1] in {"Error", "Exception", "Fail"}
        if plain_word and match.start() > 0:
            continue
        message = (match[2] or "").strip()
        if match[0].startswith("`") and (span := _REST_OF_SPAN.match(message)):
            message = span[1]
        if match[2] is not None and not message:
            message = _next_line(lines, number)
        if not message.startswith("Traceback") and (message or not plain_word):
            errors.append(Quoted(match[1], _shortened(message)))
    return list(dict.fromkeys(errors))


def warnings_in(text: str) -> Iterator[Quoted]:
    lines = _lines(text)
    for number, line in enumerate(lines):
        if match := _WARNING.search(line):
            message = (match[2] or match[4] or "").strip() or _next_line(lines, number)
            if message:
                yield Quoted(match[1] or "onnxruntime", _shortened(message))


def signals_in(text: str) -> list[str]:
    return [name for name, words in _SIGNALS.items() if re.search(words, text, re.I | re.M)]


def output_pattern(lines: Iterable[str], *, exact: bool = False) -> str:
    """Return a pattern for these lines in order, ignoring spacing and numpy 2's reprs.

    Unless `exact`, the last digits of floats are ignored too. A masked part, such as `<version>`,
    matches any text.
    """
    return r"[\s\S]*?".join(
        rf"^[ \t]*{'.*'.join(_line_pattern(part, exact) for part in _MASKED.split(line[:2000]))}"
        + ("" if line[2000:] else "[ ]*$")
        for line in lines
    )


def _line_pattern(line: str, exact: bool) -> str:
    """Return the pattern for one line of output."""
    parts = _NUMBER.split(as_numpy_1_prints(line))
    parts[::2] = (
        r"\s*".join(["", *map(_escaped, re.findall(r"\w+|\S", p)), ""]) for p in parts[::2]
    )
    in_repr = re.search(r"[\[({]", line) or not "".join(parts[::2]).replace(r"\s*", "")
    spelling = r"(np\.\w*\(?)?{}[)_]?" if in_repr else "{}"
    parts[1::2] = (
        spelling.format(_escaped(part) if exact else _number_pattern(part)) for part in parts[1::2]
    )
    return "".join(parts).removeprefix(r"\s*").removesuffix(r"\s*")


def _number_pattern(text: str) -> str:
    """Return the pattern for a printed number.

    A float's last digits differ between builds, and a tiny float is all noise.
    """
    if re.search(r"e-(0?[5-9]|\d\d)$", text) and abs(float(text)) < 1e-4:
        return r"-?([\d.]+e-\d+|0\.0*(e\+00)?)"
    if rounded := re.fullmatch(r"(-?\d+\.0*\d{3})\d+(.*)", text):
        return rf"{_escaped(rounded[1])}\d*{_escaped(rounded[2])}"
    return _escaped(text)


def _loose_pattern(text: str) -> str:
    """Return a pattern for the text in which paths, addresses and numbers may differ.

    An array pads its numbers to the widest one, so the space before a number may differ too.
    """
    parts = (
        re.sub(r"\s{2,}", r"\\s+", _escaped(part)) for part in _VARYING.split(text.strip(" :"))
    )
    return r"\s*\S+".join(parts).removeprefix(r"\s*")


def _escaped(text: str) -> str:
    """Escape less than `re.escape` does, since people read these patterns in a header."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def _lines(text: str) -> list[str]:
    return [line[:2000].rstrip() for line in plain(text).split("\n")]


def _next_line(lines: list[str], number: int) -> str:
    """Return the text that follows a line, unless that is only a rule such as `-----`."""
    text = next((line.strip() for line in lines[number + 1 : number + 3] if line.strip()), "")
    return text if re.search(r"\w", text) else ""


def _shortened(message: str) -> str:
    """Return a message without its suggestion and C++ source positions, cut to `_LONGEST`."""
    # What follows a RecursionError's words depends on where the stack happens to end.
    message = re.split(r"\.? Did you mean|(?<=recursion depth exceeded)", message)[0]
    if _GAP.search(message) and (tidied := tidy(message)) != message:
        position = re.search(r"\S+\.(cc|cpp|cu|h|hpp)\"?:\d+", message)
        kept = len(message[: position.start()].rstrip()) if position else 0
        message = f"{tidied[:kept]} ... {tidied[kept:].strip()}".strip(" .")
    return message if len(message) <= _LONGEST else message[:_LONGEST].rpartition(" ")[0]
