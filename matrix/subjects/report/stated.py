"""Find the version of a package that the author of a report says they have. Pure."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from matrix.core import ecosystem

_VERSION = r"v?(\d{1,4}(?:\.\d{1,8}){1,3}(?:[. ]?(?:a|b|rc|post|dev)\d{0,12}(?![a-z]))*)"
_BETWEEN = r"(?:[\s:=*`'\"|(\[_]|version|release|installed|\bis\b){1,12}"
_LEAD = r"^(?:[\s|*+\u2022`-]|\[(?:pip3?|conda)\]|\d\.){0,12}"
_ENVIRONMENT = re.compile(r"(?i)version|environment|system|setup")
_FAILING = re.compile(
    r"(?i)\b(using|use|have|running|reported|seen|happens|fails?|crash\w*|broken|installed)\b"
)
WORKING = re.compile(
    r"(?i)\b(work(s|ed|ing|around)?|ran|fine|pass(es|ed)|silent|before|up to"
    r"|used to|previous\w*|older|downgrad\w+|fix(es|ed)?|solv\w+|instead|avoid|expected)\b"
)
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
    """The version is in a sentence about what fails."""


class Stated(NamedTuple):
    trust: Trust
    line: int
    version: str


def stated_version(package: str, lines: Sequence[Line]) -> Stated | None:
    """Return the most reliable stated version, but never one that is said to work."""
    for stated in sorted([*_in_fields(package, lines), *_by_name(package, lines)]):
        with contextlib.suppress(InvalidVersion):
            return stated._replace(version=str(Version(stated.version.replace(" ", "."))))
    return None


def _by_name(package: str, lines: Sequence[Line]) -> Iterator[Stated]:
    """Yield the versions that follow the package's name."""
    spellings = [
        package,
        *(spelling for spelling, name in ecosystem.SPELLINGS.items() if name == package),
    ]
    name = "|".join(re.escape(spelling).replace(r"\-", "[-_ ]") for spelling in spellings)
    listed = re.compile(rf"(?i){_LEAD}(?:{name}){_BETWEEN}{_VERSION}")
    mention = re.compile(rf"(?i)(?<![\w./-])(?:{name}){_BETWEEN}{_VERSION}")
    for number, (heading, text) in enumerate(lines):
        if (match := listed.match(text)) and len(text.split()) < 8 and not WORKING.search(text):
            yield Stated(Trust.LISTED, number, match[1])
        for sentence in re.split(r"[.;!] |, but ", text):
            if not (match := mention.search(sentence)) or WORKING.search(sentence):
                continue
            if _ENVIRONMENT.search(heading):
                yield Stated(Trust.DESCRIBED, number, match[1])
            elif _FAILING.search(sentence):
                yield Stated(Trust.MENTIONED, number, match[1])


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
