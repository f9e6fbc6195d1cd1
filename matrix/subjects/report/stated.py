"""Find the version of a package that the author of a report says they have. Pure."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from matrix.core import ecosystem

_SUFFIX = r"[. -]?(?:alpha|beta|a|b|rc|post|dev)(?:\.?\d{1,12})?(?![a-z])"
_VERSION = rf"(?:v\.?)?(\d{{1,4}}(?:\.\d{{1,8}}){{1,3}}(?:{_SUFFIX})*)"
_BETWEEN = r"(?:[\s:=*`'\"|(\[_-]|version|release|installed|\bis\b){1,12}"
_BEFORE_BARE = (
    r"^(?=\S+ [a-z]+ |v\d|\d+\.\d+\.\d+\W*$)|^\W*version\W+"
    r"|\b(?:in|on|with|since|version|release|have|to|using|running|at|for|of|latest) "
)
_LEAD = r"^(?:[\s|*+\u2022`-]|\[(?:pip3?|conda)\]|\d\.){0,12}"
_ENVIRONMENT = re.compile(r"(?i)^(?!.*\d\.\d).*(version|environment|system|setup)")
"""A heading over the reporter's versions. One that has a number is over one release's output."""
WORKING = re.compile(
    r"(?i)\b(work(s|ed|ing|around)?|ran|fine|good|ok|correct(ly)?|pass(es|ed)|silent"
    r"|(not|\w+n't) (present|happen|occur|reproduc|affect)\w*|no (issue|problem|error)s?|before"
    r"|up to|used to|previous\w*|older|downgrad\w+|fix(es|ed)?|solv\w+|instead|avoid|expected)\b"
)
_NOT_WORKING = re.compile(
    r"(?i)(n't|\bnot|no longer|stopped|never) (\w+ )?(work|run|pass|correct)"
    r"|\b(before|prior to) \S* ?v?\d"
)
_BROKEN = re.compile(r"(?i)\b(incorrect|wrong|broken?|fails)\b")
_SENTENCE = re.compile(r"[.;!] |,? \b(?:but|however|whereas|while)\b| \((?=\w+ \w+ )")
_PYTHON = re.compile(r"3\.([6-9]|\d\d)\b")


class Line(NamedTuple):
    heading: str
    text: str


class Trust(IntEnum):
    """How reliable a stated version is. Lower is better."""

    LISTED = 0
    """The version is in a template's field, a bullet or a package listing."""
    DESCRIBED = 1
    """The version is in a sentence under a heading such as Environment."""
    MENTIONED = 2
    """The version follows the package's name in a sentence."""
    BARE = 3
    """The version stands in a sentence with no package's name."""


class Stated(NamedTuple):
    trust: Trust
    line: int
    version: str


def stated_version(
    package: str, lines: Sequence[Line], is_release: Callable[[str], bool] | None = None
) -> Stated | None:
    """Return the most reliable stated version, but never one that is said to work.

    A version with no name before it counts only if `is_release` is given, and accepts it.
    """
    found = [
        *_in_fields(package, lines),
        *(s for s, works in _mentions(package, lines) if not works),
    ]
    working = set(map(Version, working_versions(package, lines)))
    valid = (each._replace(version=v) for each in sorted(found) if (v := _normalised(each.version)))
    named = (
        each
        for each in valid
        if each.trust < Trust.BARE or (is_release and is_release(each.version))
    )
    failing = [each for each in named if Version(each.version) not in working]
    # Of two versions that are given alike, people report what the newer one does.
    return max(failing, key=lambda each: (-each.trust, Version(each.version)), default=None)


def stated_python(lines: Sequence[Line]) -> str:
    """Return the first Python that the lines name, also in a path, as `3.X`. Else return ""."""
    texts = (f"{heading} {text}" for heading, text in lines)
    found = (re.search(r"(?i)python(?:\W|_|version){0,24}3\.?(\d\d?)\b", text) for text in texts)
    return next((f"3.{match[1]}" for match in found if match), "")


def working_versions(package: str, lines: Sequence[Line]) -> list[str]:
    """Return the versions that are said to work. One with no name before it may be another's."""
    found = (_normalised(each.version) for each, works in _mentions(package, lines) if works)
    return list(filter(None, found))


def _normalised(version: str) -> str:
    with contextlib.suppress(InvalidVersion):
        return str(Version(version.replace(" ", ".")))
    return ""


def _mentions(package: str, lines: Sequence[Line]) -> Iterator[tuple[Stated, bool]]:
    """Yield the versions in lists and sentences, each with whether it is said to work."""
    spellings = [package, package.rstrip("0123456789") or package]  # People say Jinja for jinja2.
    spellings += [package.removeprefix("python-")]
    spellings += [s for s, name in ecosystem.SPELLINGS.items() if name == package]
    name = "|".join(re.escape(spelling).replace(r"\-", "[-_ ]") for spelling in spellings)
    listed = re.compile(rf"(?i){_LEAD}(?:{name}){_BETWEEN}{_VERSION}")
    named = re.compile(rf"(?i)(?<![\w./-])(?:{name}){_BETWEEN}{_VERSION}")
    bare = re.compile(rf"(?i)(?:{_BEFORE_BARE})[`\"<>=]{{0,3}}{_VERSION}")
    for number, (heading, text) in enumerate(lines):
        if (match := listed.match(text)) and len(text.split()) < 8 and not WORKING.search(text):
            second = re.match(rf"\W*(?:and|or|vs|to)\W+{_VERSION}", text[match.end() :])
            yield from ((Stated(Trust.LISTED, number, m[1]), False) for m in (match, second) if m)
            continue
        for clause in _clauses(text):
            if match := named.search(clause):
                trust = Trust.DESCRIBED if _ENVIRONMENT.search(heading) else Trust.MENTIONED
                yield Stated(trust, number, match[1]), _is_said_to_work(match)
            elif (match := bare.search(clause)) and not _PYTHON.match(match[1]):
                yield Stated(Trust.BARE, number, match[1]), _is_said_to_work(match)


def _is_said_to_work(version: re.Match[str]) -> bool:
    """Tell whether a version's clause says so. If it says both, the nearer word decides."""

    def distance(words: re.Pattern[str]) -> float:
        found = words.finditer(version.string)
        gaps = (max(m.start() - version.end(), version.start() - m.end()) for m in found)
        return min(gaps, default=math.inf)

    return distance(WORKING) < distance(_BROKEN) and not _NOT_WORKING.search(version.string)


def _clauses(text: str) -> Iterator[str]:
    """Split a line into sentences, and further where one sentence names several versions."""
    for sentence in _SENTENCE.split(text):
        several = len(re.findall(_VERSION, sentence)) > 1
        yield from re.split(r", | and ", sentence) if several else [sentence]


def _in_fields(package: str, lines: Sequence[Line]) -> Iterator[Stated]:
    """Yield the versions that stand alone under a heading which names the package.

    A heading such as `SciPy/NumPy/Python version` is followed by the versions in that order.
    """
    fields: dict[str, list[tuple[int, str]]] = {}
    for number, (heading, text) in enumerate(lines):
        heading = heading.lower().replace("onnx runtime", "onnxruntime")
        if "version" in heading and re.match(rf"\W*{_VERSION}", text):
            versions = re.findall(_VERSION, text)
            own = [v for v in versions if not ("python" in heading and _PYTHON.match(v))]
            fields.setdefault(heading, []).extend((number, version) for version in own)
    for heading, entries in fields.items():
        words = (ecosystem.SPELLINGS.get(word, word) for word in re.findall(r"[\w-]+", heading))
        names = [word for word in words if word == package or word in ecosystem.PACKAGES]
        if place := dict(zip(names, entries, strict=False)).get(package):
            yield Stated(Trust.LISTED, *place)
