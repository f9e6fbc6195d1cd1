"""Look for what a run printed or raised in a report's own text. Pure.

The report is never parsed for its result. The runs say what there is to find, and this says whether
the report has it, as something that happened or as something that should have.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, starmap
from typing import Literal, NamedTuple

from matrix.core.observation import Raised
from matrix.core.utils.text import plain
from matrix.judge.signature import tidy
from matrix.subjects.report.blocks import PROSE
from matrix.subjects.report.pieces import Piece, comments_in
from matrix.subjects.report.symptoms import Quoted, errors_in
from matrix.subjects.report.tokens import contains, is_close, shape_of, tokens, values

Role = Literal["actual", "expected"]

_EXPECTED = re.compile(
    r"(?i)\b(expect\w*|should|must|ought|want\w*|desired|used to|previously|workaround"
    r"|correct (\w+ )?(is|be)\b|correct:"
    r"|before(?! \w)|before (v?\d|(it|I|we|this)\b|(the )?(version|release|upgrad)))"
)
_ACTUAL = re.compile(
    r"(?i)\b(actual\w*|now|but|gives?|gets?|got|prints?|returns?|yields?|outputs?|results?|wrong\w*"
    r"|incorrect\w*)\b|[-=]>"
)
_PRINTS = re.compile(r"(?i)((prints|outputs?|gives|returns):?|[-=]?>+) \W*\S+\W*$")
_RAISING = re.compile(r"(?i)\b(rais|throw|reject|an? (\w+ )?(error|exception))")
_WORKS = re.compile(r"(?i)\b(work|succe|return|result|output|give|produce|same|identical)")
_AGREES = re.compile(r"(?i)\b(same|equal|identical|match|consistent|agree|unchanged)")
_DISAGREES = re.compile(
    r"(?i)inconsisten|mismatch|disagree|discrepan|round.?trip|\bdiffers? (from|between)"
    r"|(gives?|returns?) (a )?different|different (result|output|answer)"
)
_GIVES_NAN = re.compile(
    r"(?i)^(?!.*(\bnot|n't)\b).*(\b(return|give|produce|yield|output|get|got|result|print|become"
    r"|expect|actual|be\b|instead of|rather than)\w*"
    r"( is| are| in| all| only| an?)*:?|[-=]>)\W+(np\.)?nan"
)
_NO_ERROR = re.compile(
    r"(?i)\b(d(o|oes|id)(n't| not)|fails? to|no longer) (raise|throw|reject)s?"
    r"|^(missing|no) (?=\w*(error|exception|warning)\b(?! message))"
)
_ASKING = re.compile(r"(?i)^.*\b(should|must|expect(ed)?)( to)?( be| return| give| print)?:? ")
_NEGATION = re.compile(r"(?i)\b(no|not|never|without)\b|n't")
_UNWANTED = re.compile(
    r"(?i)(should|must|ought)( not| never| no longer|n't)|(not|n't) (expect|want)|^no `x+`$"
)
"""A clause, after `_unquoted`, that says what a result should not be."""
_VALUE_STARTS = re.compile(r"\w*[(\[{]|\b(\d|True|False|None)")
_LEADS_TO_A_VALUE = re.compile(
    r"(?i)[:=]|be|is|are|was|were|to|of|as|in|an?|the|expect\w*|want\w*|desired|correct|before"
    r"|return\w*|g[aei]ve\w*|g[eo]t|print\w*|output\w*|yield\w*|produce\w*|result|value|answer"
    r"|have|contain|equal|see|stay|remain|previously|exactly|about|around|shape|length|size"
)
_CONTRAST = re.compile(r"(?i)(instead of|rather than|not)\b")
_CLAUSE = re.compile(
    r"(?i)(?<=[a-z`][.;]) |(?<=\d\.) (?=(?-i:[A-Z]))"
    r"|(?=\b(?:but|instead of|rather than|whereas|however|now|actual|got"
    r"|expected|should|must)\b|(?<=, )not\b)"
)
_LONG_NUMBER = re.compile(r"\d\.\d*[1-9]\d{4}|\d{5}\.\d*[1-9]")
"""A number with so many digits that it does not turn up in a report by chance."""
_SPAN = re.compile(r"`([^`]+)`")
_MESSAGE = re.compile(r"\w(?:Error|Exception|Warning): (.+?)(?=,? but (it|I|this) |\. [A-Z]|$)")
_WORD = re.compile(r"[^\W\d]\w+")
_DISTINCTIVE = 4
"""The number of tokens or words from which a text does not turn up in a report by chance."""


class Passage(NamedTuple):
    """A line of a report, or a clause of one."""

    text: str
    role: Role
    gives_a_value: bool
    """Whether its words say so, as in "should be 5"."""
    is_split: bool = False
    """Whether it is a line whose clauses are passages too, and may have other roles."""

    @property
    def states_its_values(self) -> bool:
        """Whether it gives them as a result, unlike "should be less than 1" or "along axis 0"."""
        value = _VALUE_STARTS.search(self.text)
        lead = _CONTRAST.sub("", self.text[: value.start()]) if value else ""
        words = re.findall(r"[a-zA-Z]+|(?<![-=])[<>]|[:=]", lead)
        is_a_result = self.role == "actual" or not words or _LEADS_TO_A_VALUE.fullmatch(words[-1])
        return self.gives_a_value and bool(is_a_result)


class Evidence:
    def __init__(self, subject: str, pieces: Sequence[Piece], title: str) -> None:
        found = [*_clauses(subject, "actual"), *(p for x in pieces for p in _passages(x))]
        if _NO_ERROR.search(title):  # Then the error that the title names is the expected one.
            found = [each for each in found if title not in each.text]
            found += _clauses(_NO_ERROR.sub(" should raise ", title), "actual")
        self._passages = [each for each in found if not each.is_split]
        self._with_whole_lines = found
        self._expected = [each.text for each in self._passages if each.role == "expected"]
        comments = (p for x in pieces for c in comments_in(x.code) for p in _clauses(c, "actual"))
        self._commented = [p for p in comments if p.role == "actual" and _PRINTS.match(p.text)]
        self._blocks = [
            (_default_role(piece), plain(piece.non_code))
            for piece in pieces
            if piece.block.language != PROSE
        ]
        self._blocks += [
            ("expected", span) for text in self._expected for span in _SPAN.findall(text)
        ]
        actual = (piece.non_code for piece in pieces if _default_role(piece) == "actual")
        self._text = plain("\n".join([subject, *actual]))

    def roles(self, line: str, *, exact: bool = False, by_value: bool = True) -> set[Role]:
        """Return the roles in which the report shows this line of output.

        With `by_value`, "should be 5" also shows the line `result: [5.0]`.
        """
        wanted, numbers = tokens(line, exact=exact), by_value and values(line, exact=exact)
        is_short = len(wanted) + line.count("<version>") < _DISTINCTIVE

        def shows(passage: Passage) -> bool:
            found = tokens(passage.text, exact=exact)
            same_values = numbers and numbers == values(passage.text, exact=exact)
            if same_values and _LONG_NUMBER.search(line):
                return True
            if is_short and not passage.states_its_values:
                return found == wanted
            if "nan" in wanted and passage.gives_a_value and _GIVES_NAN.search(passage.text):
                return True
            if wanted == ["nan"] and passage.gives_a_value:  # It is as often the input.
                return False
            return contains(found, wanted) or bool(passage.states_its_values and same_values)

        return self._roles_where(shows) if wanted else set()

    def _roles_where(self, shows: Callable[[Passage], bool]) -> set[Role]:
        """Return the roles of the clauses that show something, or else of the lines that do."""
        found = [*filter(shows, self._passages)] or filter(shows, self._with_whole_lines)
        return {each.role for each in found}

    def shows_for(self, release: str, line: str) -> bool:
        """Tell whether it gives this line of output as that of a release, as in "1.2: `5`"."""
        label = re.compile(rf"(?<![\d.]){re.escape(release)}[\s`*)]*(\w+s)?:(.+)")
        labelled = filter(None, (label.search(each.text) for each in self._with_whole_lines))
        return any(tokens(m[2], exact=True) == tokens(line, exact=True) for m in labelled)

    @property
    def expects_a_value(self) -> bool:
        return any(map(values, self._expected))

    def expects_other_values(self, line: str) -> bool:
        """Tell whether it expects a line of this form, but with clearly other numbers."""

        def differs(text: str) -> bool:
            wanted = _ASKING.sub("", text).strip(" .")
            pairs = zip(values(wanted), values(line), strict=False)
            return shape_of(wanted) == shape_of(line) and not all(starmap(is_close, pairs))

        return any(map(differs, self._expected))

    def asks_for(self, new: Sequence[str]) -> bool:
        """Tell whether a "should" has just these values, or ends in these other tokens."""
        asked = [p.text for p in self._passages if p.role == "expected" and p.states_its_values]
        if all(map(values, new)):
            return any(set(values(text)) == set(values(" ".join(new))) for text in asked)
        return any({*tokens(text.strip(" ."))[-len({*new}) :]} == {*new} for text in asked)

    @property
    def expects_agreement(self) -> bool:
        """Whether it says that two results should be the same, or complains that they are not."""
        actual = (each.text for each in self._passages if each.role == "actual")
        agree = [x for x in self._expected if _AGREES.search(x) and not _NEGATION.search(x)]
        wants_a_difference = any("differ" in text for text in self._expected)
        return bool(agree or any(map(_DISAGREES.search, actual))) and not wants_a_difference

    @property
    def expects_only_a_number(self) -> bool:
        """Whether it complains of getting NaN, and does not say which value is right."""
        return self.roles("nan") == {"actual"} and not self.expects_a_value

    @property
    def expects_a_result(self) -> bool:
        """Whether it says that the code should work or give something, and not only not crash."""
        return self.expects_a_value or any(map(_WORKS.search, self._expected))

    @property
    def expects_an_error(self) -> bool:
        return any(_RAISING.search(text) and not _NEGATION.search(text) for text in self._expected)

    @property
    def expects_any_error(self) -> bool:
        """Whether it asks for an error, and names no class."""
        names_one = re.search(r"\w(Error|Exception)", " ".join(self._expected))
        return self.expects_an_error and not names_one

    def expects(self, error: Raised) -> bool:
        """Tell whether it asks for this error: by its message, or else by its class or base."""
        lines = map(tokens, tidy(error.message)[:5000].split("\n"))
        distinctive = [line for line in lines if len(line) >= _DISTINCTIVE]
        if roles := self._roles_where(
            lambda passage: any(contains(tokens(passage.text), line) for line in distinctive)
        ):
            return roles == {"expected"}
        return self.expects_class_of(error)

    def expects_class_of(self, error: Raised) -> bool:
        """Tell whether it asks for this error's class or its base, and shows no such error."""
        kinds = {error.type, error.base} - {"", "Exception"}
        naming = [text for text in self._expected if not kinds.isdisjoint(tokens(text))]
        unwanted = error.type in {each.kind for each in errors_in(self._text)}
        return bool(naming) and not unwanted and not any(map(_NEGATION.search, naming))

    def blames(self, kind: str) -> bool:
        """Tell whether it names this class of error, and only as something that happens."""
        naming = [each for each in self._passages if kind in tokens(each.text)]
        return bool(naming) and not any(
            each.role == "expected" or _NEGATION.search(each.text.partition(kind)[0])
            for each in naming
        )

    def blocks_in(self, lines: Sequence[str], role: Role) -> set[str]:
        """Return the report's blocks of this role that are part of this output, or hold all of it.

        A table may be wrong only in the order of its lines. An expected code span is a block too.
        """
        printed = tokens("\n".join(lines))
        return {
            text
            for own_role, text in self._blocks
            for part, whole in [sorted([tokens(text), printed], key=len)]
            if own_role == role and len(part) >= _DISTINCTIVE and contains(whole, part)
        }

    def lines_around(self, lines: Sequence[str]) -> list[str]:
        """Return the lines of the blocks of actual output that have one of these lines."""
        wanted = list(map(tokens, lines))
        blocks = (text.splitlines() for role, text in self._blocks if role == "actual")
        return [x for block in blocks if any(tokens(x) in wanted for x in block) for x in block]

    def contradicts(self, line: str) -> bool:
        """Tell whether the report shows this line of output, but only with other values."""
        shape = shape_of(line)
        actual = (each for each in self._with_whole_lines if each.role == "actual")
        alike = (each for each in actual if shape_of(each.text) == shape)
        return bool(_WORD.search(shape)) and any(alike) and "actual" not in self.roles(line)

    def comments_agree(self, lines: Sequence[str]) -> bool:
        """Tell whether this output has every value that the code's comments say it prints."""
        printed = set(values("\n".join(lines)))
        return all(printed.issuperset(values(each.text)) for each in self._commented)

    def quotation(self, error: Quoted) -> Quoted | None:
        """Return the part of an error that the report quotes, if that is enough to know it by.

        The class and the words around that part may differ, as they do between builds.
        """
        words = list(_WORD.finditer(error.message[:5000]))
        matcher = SequenceMatcher(None, [w[0] for w in words], _WORD.findall(self._text), False)
        first, _, count = matcher.find_longest_match()
        if count < _DISTINCTIVE:
            return error if contains(tokens(self._text), tokens(str(error))) else None
        quoted = [len(_WORD.findall(each.message)) for each in errors_in(self._text)]
        if 2 * count < min([len(words), *(n for n in quoted if n >= count)]):
            return None  # Many errors of one library begin alike.
        part = error.message[words[first].start() : words[first + count - 1].end()]
        return Quoted(error.kind, max(part.split("\n"), key=len)[:300].strip())


def _passages(piece: Piece) -> Iterator[Passage]:
    """Yield the piece's lines and comments.

    A label such as `Expected:` holds for what follows, and in code up to the next blank line.
    """
    comments = comments_in(piece.code)
    text = [line for line in plain(piece.non_code).split("\n") if line not in comments]
    for lines in (*map(comments_in, piece.code.split("\n\n")), text):
        current = _default_role(piece)
        for line in filter(str.strip, lines):
            clauses = list(_clauses(line[:2000].strip(" #"), current))
            yield from clauses
            if printed := re.fullmatch(r"[>\s]*(['\"])(.+)\\n\1", line):  # A repr, for a print.
                yield Passage(printed[2], current, gives_a_value=False)
            if len(clauses) > 1:
                yield Passage(line, clauses[0].role, gives_a_value=False, is_split=True)
            if clauses and clauses[-1].gives_a_value and not values(line):
                current = clauses[-1].role


def _clauses(line: str, default: Role) -> Iterator[Passage]:
    """Yield a line's clauses and code spans. Words in a span or an error's message set no role."""
    role, unquoted = default, _unquoted(line)
    cuts = [0, *(match.end() for match in _CLAUSE.finditer(unquoted)), len(line)]
    for start, end in pairwise(cuts):
        clause, words, said = line[start:end], unquoted[start:end], True
        if not clause.strip():
            continue
        if _CONTRAST.match(words):
            role = "actual" if role == "expected" else "expected"
        elif role == "expected" and re.match(r"(?i)but (an?|raise|throw) \w", words):
            said = False  # As in "no crash, but an error".
        elif _EXPECTED.search(words):
            role = "expected"
        elif re.match(r"(?i)\W*(but|now|however|actual|got)\b", words):
            role = "actual"
        else:
            role, said = default, bool(_ACTUAL.search(words))
        is_unwanted = bool(_UNWANTED.search(words))
        yield Passage(clause, role, said and not is_unwanted)
        for span in _SPAN.findall(clause):
            yield Passage(span, "actual" if is_unwanted else role, gives_a_value=False)


def _unquoted(line: str) -> str:
    """Return a line of the same length, without the text that it quotes.

    >>> _unquoted("It gives `a` or KeyError: must be set. Why?")
    'It gives `x` or KeyError: xxxxxxxxxxx. Why?'
    """
    for quoted in _SPAN, _MESSAGE:
        for start, end in (match.span(1) for match in quoted.finditer(line)):
            line = line[:start] + "x" * (end - start) + line[end:]
    return line


def _default_role(piece: Piece) -> Role:
    """Return the role that a piece has by its heading, or by the sentence that introduces it."""
    block = piece.block
    role: Role = "expected" if block.is_under_expected else "actual"
    if block.language == PROSE:
        return role
    said = [clause.role for clause in _clauses(block.intro, role) if clause.gives_a_value]
    return said[-1] if said else role
