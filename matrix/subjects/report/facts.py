"""What a report says around its code: versions, installs, platform, link, title and symptom."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from matrix.core import ecosystem
from matrix.core.utils.text import one_line
from matrix.core.versions import exact_version
from matrix.subjects.report.blocks import PROSE
from matrix.subjects.report.pieces import Piece
from matrix.subjects.report.stated import WORKING, Line, Stated, stated_version
from matrix.subjects.report.symptoms import Quoted, errors_in, signals_in, warnings_in

_EXAMPLE = re.compile(r"\(\W{0,2}(e\.g\.|for example)[^()]*\)", re.IGNORECASE)
_CURING = re.compile(r"(?i)workaround|downgrad|\b(fixe[sd]|solve[sd]|helps)\b")
_HOPING = re.compile(r"(?i)\W*(expected|workaround)")
_SYSTEMS = {
    "linux": r"(?i:linux|ubuntu|debian|fedora|centos|\bwsl|colab)",
    "macos": r"(?i:\bmac ?os\b|\bos ?x\b|darwin|macosx|^mac$)",
    "windows": r"\bWindows\b|\bwin(32|_amd64)\b",
}
_TEMPLATE = re.compile(
    r"(?i)\W*(describe|descri\w+|bug( report)?$|summary$|expected|actual|reproduc|steps"
    r"|installation|issue|environment|(from|to|date|url|subject):|\w+ opened a new issue)"
)
_LINK = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/(?:issues|pull|discussions)/\d+")


class Failure(NamedTuple):
    errors: list[Quoted]
    """The exceptions of one chain."""
    source: Piece | None

    def __str__(self) -> str:
        return " ".join(map(str, self.errors))


@dataclass(frozen=True)
class Facts:
    subject: str
    pieces: Sequence[Piece]

    @cached_property
    def prose(self) -> str:
        lines = (piece.said for piece in self.pieces if piece.block.language == PROSE)
        return "\n".join([self.subject, *lines])

    @cached_property
    def title(self) -> str:
        lines = (line.strip("#*> ") for line in self.prose.split("\n")[:12] if "://" not in line)
        said = next((x for x in lines if x.count(" ") > 1 and not _TEMPLATE.match(x)), "")
        return one_line(re.split(r"(?<=[a-z]{2}\.) (?=[A-Z\d])", said)[0])

    @cached_property
    def link(self) -> str:
        """Its own, if it says so; else the only one that it holds."""
        links = list(dict.fromkeys(_LINK.findall(self.prose)))
        own = re.search(rf"(?m)^(?:URL:|Link:|Source:)? *({_LINK.pattern})", self.prose)
        return own[1] if own else links[0] if len(links) == 1 else ""

    @cached_property
    def platform(self) -> str:
        """Only if it names one system, and that is not Linux, where wheels are built first."""
        text = "\n".join(line for _, line in self._lines)
        named = [name for name, words in _SYSTEMS.items() if re.search(words, text, re.MULTILINE)]
        release = re.search(r"(?i)\bmac ?os:? (\d\d)\b", text)
        if len(named) != 1 or named == ["linux"]:
            return ""
        return f"macos {release[1]}" if release and named == ["macos"] else named[0]

    @cached_property
    def failure(self) -> Failure:
        """The first that it quotes in full. Later ones are of the reporter's other attempts."""

        def vagueness(each: Failure) -> tuple[bool, ...]:
            assert each.source
            running = each.source.block.language == PROSE
            return self._is_title(each.source), not each.errors[-1].message, running

        quoting = [Failure(found, p) for p in self._actual if (found := errors_in(p.said))]
        errors, source = min(quoting, key=vagueness, default=Failure(errors_in(self.subject), None))
        chained = source and re.search("During handling|direct cause", source.said)
        return Failure(errors[-3:] if chained else errors[:1], source)

    @cached_property
    def signals(self) -> list[str]:
        return signals_in("\n".join([self.subject, *(line for _, line in self._lines)]))

    @cached_property
    def warning(self) -> tuple[Quoted, Piece] | None:
        """One that the report is about, and not one that merely stands in its log."""
        about = re.search(r"(?i)warn", self.prose)
        found = ((each, piece) for piece in self._actual for each in warnings_in(piece.said))
        return next((f for f in found if about or "error" in f[1].block.heading.lower()), None)

    @property
    def quotes_a_symptom(self) -> bool:
        return bool(self.failure.errors or self.signals or self.warning)

    @cached_property
    def expected(self) -> list[str]:
        """The values that it gives as the right ones."""
        hoped = [p for p in self.pieces if _is_hoped(p) and not p.code]
        spans = (
            re.findall(r"`([^`]+)`", p.said) if p.block.language == PROSE else [p.said]
            for p in hoped
        )
        return [span.strip() for each in spans for span in each]

    @cached_property
    def installs(self) -> list[Requirement]:
        """In the order given."""
        return [each for piece in self._towards_the_bug for each in _requirements(piece)]

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those that its commands set, less any set in two ways, or for the reporter's machine."""
        pairs = dict.fromkeys(
            pair for piece in self._towards_the_bug for pair in piece.variables.items()
        )
        counts = Counter(name for name, _ in pairs)
        own = {*ecosystem.RUN_VARIABLES, "PATH"}
        return {
            n: v for n, v in pairs if counts[n] == 1 and n not in own and not re.search("[$/~]", v)
        }

    def installed_before(self, piece: Piece) -> Version | None:
        """The version that the last install line before this piece names."""
        earlier = takewhile(lambda each: each is not piece, self.pieces)
        pins = [exact_version(each) for before in earlier for each in _requirements(before)]
        return next((Version(pin) for pin in reversed(pins) if pin), None)

    @cached_property
    def _towards_the_bug(self) -> list[Piece]:
        """Not a workaround's commands, which would hide it."""
        with_code = {piece.block for piece in self.pieces if piece.code}
        return [
            piece
            for piece in self.pieces
            if not _CURING.search(f"{piece.block.heading} {piece.block.intro}")
            and (piece.block in with_code or not WORKING.search(piece.block.intro))
        ]

    def stated(self, package: str) -> Stated | None:
        return stated_version(package, self._lines)

    @cached_property
    def _lines(self) -> list[Line]:
        return [
            Line(piece.block.heading, _EXAMPLE.sub("", text[:500]).strip())
            for piece in self.pieces
            for text in piece.said.split("\n")
            if text.strip()
        ]

    @cached_property
    def _actual(self) -> list[Piece]:
        """What did happen. Running text is joined, since a message may start on its next line."""
        found: list[Piece] = []
        pieces = (piece for piece in self.pieces if not _is_hoped(piece))
        for running, group in groupby(
            pieces, key=lambda p: p.block.language == PROSE and not self._is_title(p)
        ):
            run = list(group)
            found += [replace(run[0], said="\n".join(p.said for p in run))] if running else run
        return found

    def _is_title(self, piece: Piece) -> bool:
        return piece is self.pieces[0] and piece.block.language == PROSE


def _requirements(piece: Piece) -> Iterator[Requirement]:
    """Those that an index can supply, under the names that are installed here."""
    for text in piece.installs:
        try:
            requirement = Requirement(re.sub(r"\+[\w.]+$", "", text))
        except InvalidRequirement:
            continue
        name = str(canonicalize_name(requirement.name))
        requirement.name, requirement.marker = ecosystem.SPELLINGS.get(name, name), None
        if not requirement.url and name not in {"pip", "uv", "wheel"} and not text.endswith(".whl"):
            yield requirement


def _is_hoped(piece: Piece) -> bool:
    """It says what should have happened, or how to get around the bug."""
    block = piece.block
    opening = block.text if block.language == PROSE else block.intro
    return bool(_HOPING.match(block.heading) or re.match(r"(?i)\W*expected", opening))
