"""Read what a report says is wrong: its title, the symptom that it quotes, and its words. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from matrix.core.utils.text import one_line
from matrix.subjects.report.blocks import PROSE
from matrix.subjects.report.echo import without_echo
from matrix.subjects.report.evidence import Evidence
from matrix.subjects.report.pieces import Piece
from matrix.subjects.report.symptoms import Quoted, errors_in, signals_in, warnings_in

EXAMPLE = re.compile(r"\(\W{0,2}(e\.g\.|for example)[^()\n]*\)", re.IGNORECASE)
"""An example in an issue template's question, which says nothing of this report."""
_REGRESSION = re.compile(
    r"(?i)regress|used to|no longer|any ?more|previous(ly| version| release)|upgrad"
    r"|(older|earlier) version|since (v\w* ?)?\d+\.\d|stopped|\bworked\b"
    r"|(appeared|introduced|started|began|starting) (in|with|from)"
)
_WRONG_VALUE = re.compile(
    r"(?i)wrong|incorrect|mismatch|differ|inconsisten|instead of|\bnan\b|garbage|output|prints"
    r"|returns|result"
)
_FAILS = re.compile(
    r"(?i)\b(rais\w+|throws?|crash\w*|panic\w*|fail\w*\b(?! silently)|exception"
    r"|\w*errors?\b(?! message))"
)
_HANG = re.compile(
    r"(?i)\b(hang(s|ing)?|freezes|deadlocks?|(infinite|endless) loop|(runs|loops) forever"
    r"|never (returns|finishes|terminates))\b"
)
_TEMPLATE = re.compile(
    r"(?i)\W*(describe|descri\w+|bug( report)?$|summary$|expected|actual|reproduc|steps"
    r"|installation|issue|environment|(from|to|date|url|subject):|\w+ opened a new issue)"
)
_EXPECTATION = re.compile(r"(?i)\W*((here|this) is the )?expected")


class Failure(NamedTuple):
    """An error that a report quotes, and the piece that quotes it."""

    errors: list[Quoted]
    """The exceptions of one chain."""
    source: Piece | None

    def __str__(self) -> str:
        return " ".join(map(str, self.errors))


@dataclass(frozen=True)
class Complaint:
    """What a report's mail subject and pieces say of its bug."""

    subject: str
    pieces: Sequence[Piece]

    @cached_property
    def prose(self) -> str:
        lines = (piece.non_code for piece in self.pieces if piece.block.language == PROSE)
        return "\n".join([self.subject, *lines])

    @cached_property
    def title(self) -> str:
        lines = (line.strip("#*> ") for line in self.prose.split("\n")[:12] if "://" not in line)
        sentence = next((x for x in lines if x.count(" ") > 1 and not _TEMPLATE.match(x)), "")
        return one_line(re.split(r"(?<=[a-z]{2}\.) (?=[A-Z\d])", sentence)[0])

    @cached_property
    def failure(self) -> Failure:
        """The first error that is quoted in full. Later ones come from the reporter's retries."""

        def vagueness(failure: Failure) -> tuple[bool, ...]:
            assert failure.source
            in_prose = failure.source.block.language == PROSE
            return self._is_title(failure.source), not failure.errors[-1].message, in_prose

        failures = [Failure(quoted, p) for p in self._actual if (quoted := errors_in(p.non_code))]
        errors, source = min(
            failures, key=vagueness, default=Failure(errors_in(self.subject), None)
        )
        chained = source and re.search("During handling|direct cause", source.non_code)
        return Failure(errors[-3:] if chained else errors[:1], source)

    @cached_property
    def examples_differ(self) -> bool:
        """Whether its pieces of code come with different errors, so that one may be a control."""
        quoted = (each for p in self._actual if p.code for each in errors_in(p.non_code)[-1:])
        return len({re.sub(r"'[^']*'|\d+", "", str(each)) for each in quoted}) > 1

    @cached_property
    def shown_lines(self) -> list[str]:
        """The output in all its transcripts."""
        return [line for piece in self.pieces for line in piece.shown.splitlines()]

    @cached_property
    def signals(self) -> list[str]:
        lines = (line.strip() for piece in self.pieces for line in piece.non_code.split("\n"))
        return signals_in(EXAMPLE.sub("", "\n".join([self.subject, *(x[:500] for x in lines)])))

    @cached_property
    def warning(self) -> tuple[Quoted, Piece] | None:
        """The warning that the report is about, as opposed to one that merely is in its log."""
        for piece in self._actual:
            for warning in warnings_in(piece.non_code):
                if self.speaks_of_a_warning or "error" in piece.block.heading.lower():
                    return warning, piece
        return None

    @property
    def quotes_a_symptom(self) -> bool:
        return bool(self.failure.errors or self.signals or self.warning)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.subject, self.pieces, self.title)

    @property
    def speaks_of_a_warning(self) -> bool:
        """Whether it does, and not just in passing while it complains of a wrong value."""
        complaint = self.title if re.search(r"(?i)wrong|incorrect", self.prose) else self.prose
        return bool(re.search(r"(?i)warn", complaint))

    @property
    def is_about_a_warning(self) -> bool:
        fails = self.failure.errors or self.signals
        return not fails and bool(self.warning or self.speaks_of_a_warning)

    @property
    def speaks_of_none(self) -> bool:
        return any(re.search(r"\bNone\b", piece.non_code) for piece in self.pieces)

    @property
    def is_about_a_hang(self) -> bool:
        """Whether it shows an interrupted run, or else speaks of a hang and shows no failure."""
        if self.traceback:
            return bool(re.search(r"\^C|KeyboardInterrupt", self.traceback))
        return bool(_HANG.search(self.prose)) and not self.quotes_a_symptom

    @property
    def speaks_of_a_regression(self) -> bool:
        return bool(_REGRESSION.search(self.prose))

    @cached_property
    def traceback(self) -> str:
        """The text of the tracebacks that it shows, whole or not."""
        return "\n".join(p.non_code for p in self._actual if "Traceback (most" in p.non_code)

    @cached_property
    def frames(self) -> list[tuple[str, str]]:
        """The module and function of each frame in them, as Python or IPython prints it."""
        return re.findall(r"(\w+)\.py[cxi]?\b.*?\bin (?:\w+\.)*(\w+)", self.traceback)

    @property
    def speaks_of_a_failure(self) -> bool:
        return bool(self.traceback or _FAILS.search(self.prose))

    @property
    def speaks_only_of_values(self) -> bool:
        """Whether the bug seems to be a wrong result, so that an exception is another failure."""
        return bool(_WRONG_VALUE.search(self.prose)) and not self.speaks_of_a_failure

    @property
    def title_speaks_of_a_crash(self) -> bool:
        return bool(re.search(r"(?i)\b(crash|panic|core dump|kernel (di|restart))", self.title))

    def blames(self, kind: str) -> bool:
        """Tell whether the heading of IPython's traceback, or else the title, blames this class."""
        if self.traceback:
            return bool(re.search(rf"\b{re.escape(kind)} +Traceback", self.traceback))
        return self._in_the_title.blames(kind)

    def paraphrases(self, message: str) -> bool:
        """Tell whether its sentences use a phrase of three longer words from this message."""
        phrases = re.findall(r"\b(?=((?:[a-z]{4,} ){2}[a-z]{4,})\b)", message[:1000].lower())
        return any(phrase in self.prose.lower() for phrase in phrases)

    def says_it_fails(self, function: str) -> bool:
        """Tell whether the title speaks of a failure, and names this function as code."""
        name = re.escape(function.rpartition(".")[2])
        is_named = re.search(rf"[`.]{name}\b|\b{name}\(", self.title)
        return bool(is_named) and _tells_of_a_failure(self.title)

    def marks_as_failing(self, statement: str) -> bool:
        """Tell whether a comment beside or above this line of its code says that it fails."""
        code = "\n".join(piece.code for piece in self.pieces)
        bare = without_echo(statement.partition("#")[0].strip())
        found = re.search(rf"(?m)^( *#.*\n)? *{re.escape(bare)} *(#.*)?$", code) if bare else None
        said = (found[2] or found[1] or "") if found else ""
        return _tells_of_a_failure(said)

    @cached_property
    def absent_modules(self) -> set[str]:
        """The modules that the report says are missing."""
        text = "\n".join(piece.non_code for piece in self._actual)
        return set(re.findall(r"No module named '?(\w+)\b(?!\.\w)", text))

    @cached_property
    def _in_the_title(self) -> Evidence:
        return Evidence(self.title, (), self.title)

    @cached_property
    def _actual(self) -> list[Piece]:
        """The pieces that say what did happen, as opposed to what was expected.

        Adjacent lines of prose are joined, since an error's message may start on the next line.
        """
        actual: list[Piece] = []
        pieces = (piece for piece in self.pieces if not is_expectation(piece))
        for is_prose, group in groupby(
            pieces, key=lambda p: p.block.language == PROSE and not self._is_title(p)
        ):
            run = list(group)
            actual += (
                [replace(run[0], non_code="\n".join(p.non_code for p in run))] if is_prose else run
            )
        return actual

    def _is_title(self, piece: Piece) -> bool:
        return piece is self.pieces[0] and piece.block.language == PROSE


def _tells_of_a_failure(text: str) -> bool:
    """Tell whether a title or a comment says that something fails, and not that it should."""
    found = _FAILS.search(text)
    return bool(found and not re.search(r"(?i)\b(not?|should)\b|n't", text[: found.start()]))


def is_expectation(piece: Piece) -> bool:
    """Tell whether a piece says what should have happened, or how to work around the bug."""
    block = piece.block
    opening = block.text if block.language == PROSE else block.intro
    return block.is_under_expected or bool(_EXPECTATION.match(opening))
