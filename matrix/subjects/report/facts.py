"""Read what a report says around its code: its link, versions, installs and platform."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from matrix.core import ecosystem
from matrix.core.versions import exact_version, version_key
from matrix.subjects.report.complaint import EXAMPLE, Complaint
from matrix.subjects.report.pieces import Piece
from matrix.subjects.report.stated import (
    WORKING,
    Line,
    Stated,
    stated_python,
    stated_version,
    working_versions,
)

_WORKAROUND = re.compile(r"(?i)workaround|downgrad|\b(fixe[sd]|solve[sd]|helps)\b")
_SYSTEMS = {
    "linux": r"(?i:linux|ubuntu|debian|fedora|centos|\bwsl|colab)",
    "macos": r"(?i:\bmac ?os\b|\bos ?x\b|darwin|macosx|^mac$)",
    "windows": r"\bWindows\b|\bwin(32|_amd64)\b",
}
_LINK = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/(?:issues|pull|discussions)/\d+")


@dataclass(frozen=True)
class Facts:
    """Where a report was posted, and in what environment its author saw the bug."""

    complaint: Complaint
    published_as: str = ""
    """The package that the index is known to have from the report's repository."""

    @cached_property
    def own_link(self) -> str:
        """The report's URL, if it gives one on a line of its own."""
        own = re.search(rf"(?m)^(?:URL:|Link:|Source:)? *({_LINK.pattern})", self.complaint.prose)
        return own[1] if own else ""

    @cached_property
    def link(self) -> str:
        """The report's own URL, or else the only GitHub issue that it links."""
        links = list(dict.fromkeys(_LINK.findall(self.complaint.prose)))
        return self.own_link or (links[0] if len(links) == 1 else "")

    @cached_property
    def repository(self) -> str:
        """The name of the repository that the report was posted in, as a package would have it."""
        if not self.link:
            return ""
        name = canonicalize_name(self.link.split("/")[4])
        known = (n for n, url in ecosystem.REPOSITORIES.items() if self.link.startswith(f"{url}/"))
        return next(known, re.sub(r"^python-|-py(thon)?$", "", name))

    @cached_property
    def home(self) -> str:
        """The package of that repository, or an empty string."""
        if self.published_as or not self.repository:
            return self.published_as
        used = rf"(?<![\w.])(import {self.repository}\b|{self.repository}\.\w)"
        if any(re.search(used, piece.code) for piece in self.complaint.pieces):
            return ecosystem.IMPORTS.get(self.repository, [self.repository])[0]
        return next(filter(self.is_posted_to, sorted(ecosystem.PACKAGES)), self.repository)

    def is_posted_to(self, package: str) -> bool:
        """Tell whether the report's repository is the package's, as `arrow` is pyarrow's."""
        if self.published_as:
            return package == self.published_as
        return _stem(package) == _stem(self.repository)

    def is_namesake(self, package: str) -> bool:
        """Tell whether it has only the name of the report's own package, as `box` has."""
        return _stem(package) == _stem(self.home) and not self.is_posted_to(package)

    @cached_property
    def platform(self) -> str:
        """The operating system of the bug, if the report names exactly one and it is not Linux.

        Linux is left out because wheels are built for it first.
        """
        text = "\n".join(line for _, line in self._lines)
        named = [name for name, words in _SYSTEMS.items() if re.search(words, text, re.MULTILINE)]
        release = re.search(r"(?i)\bmac ?os:? (\d\d)\b", text)
        if len(named) != 1 or named == ["linux"]:
            return ""
        return f"macos {release[1]}" if release and named == ["macos"] else named[0]

    @cached_property
    def installs(self) -> list[Requirement]:
        """The requirements that the report's commands install, in the order given."""
        return [each for piece in self._without_workarounds for each in _requirements(piece)]

    @cached_property
    def variables(self) -> dict[str, str]:
        """The environment variables that the report's commands set.

        A variable is left out if it gets two values, or is specific to the reporter's machine.
        """
        pairs = dict.fromkeys(
            pair for piece in self._without_workarounds for pair in piece.variables.items()
        )
        counts = Counter(name for name, _ in pairs)
        reserved = {*ecosystem.RUN_VARIABLES, "PATH"}
        return {
            n: v
            for n, v in pairs
            if counts[n] == 1 and n not in reserved and not re.search("[$/~]", v)
        }

    @property
    def mentioned_variables(self) -> dict[str, str]:
        """The environment variables that its sentences mention, which may be a workaround."""
        pairs = re.findall(
            r"`(?:export )?([A-Z][A-Z\d]*_[A-Z\d_]+)=([\w.,+-]+)`", self.complaint.prose
        )
        return {name: value for name, value in pairs if name not in ecosystem.RUN_VARIABLES}

    @cached_property
    def _without_workarounds(self) -> list[Piece]:
        """The pieces that lead to the bug. A workaround's commands would hide it."""
        with_code = {piece.block for piece in self.complaint.pieces if piece.code}
        return [
            piece
            for piece in self.complaint.pieces
            if not _WORKAROUND.search(f"{piece.block.heading} {piece.block.intro}")
            and (piece.block in with_code or not WORKING.search(piece.block.intro))
        ]

    def stated(
        self, package: str, is_release: Callable[[str], bool] | None = None
    ) -> Stated | None:
        """Return the version of a package that the reporter says they have."""
        return stated_version(package, self._lines, is_release)

    def distribution_of(self, module: str) -> str:
        """Return the longer name under which a module's version is given, such as lark-parser."""
        longer = rf"(?i)(?<![\w/.-])(python-{module}|{module}-[a-z]+)[ =]+v?\d+\.\d"
        found = (re.search(longer, text) for _, text in self._lines)
        named = next((str(canonicalize_name(match[1])) for match in found if match), "")
        return "" if self.stated(module) or named.endswith("-version") else named

    @property
    def python(self) -> str:
        return stated_python(self._lines)

    def working(self, package: str) -> list[str]:
        """Return the versions of a package that are said to work, or that a newer pin replaces."""
        pins = {exact_version(each) for each in self.installs if each.name == package}
        replaced = sorted(filter(None, pins), key=version_key)[:-1]
        return [*working_versions(package, self._lines), *replaced]

    @cached_property
    def stated_packages(self) -> list[str]:
        """The well-known packages whose version the report gives."""
        return [name for name in sorted(ecosystem.PACKAGES) if self.stated(name)]

    @cached_property
    def named_packages(self) -> list[str]:
        """The packages that the report names, the likeliest subject first."""
        words = Counter(re.findall(r"[a-z][\w-]+", self.complaint.prose.lower()))
        named = [word for word, _ in words.most_common() if word in ecosystem.PACKAGES]
        return list(dict.fromkeys(filter(None, [self.home, *self.stated_packages, *named])))

    @cached_property
    def _lines(self) -> list[Line]:
        return [
            Line(piece.block.heading, EXAMPLE.sub("", text[:500]).strip())
            for piece in self.complaint.pieces
            for line in piece.non_code.split("\n")
            if (text := line.partition("pip install")[0]).strip()  # `installs` reads the rest.
        ]


def _stem(name: str) -> str:
    """Return a name without the affixes in which a package and its repository often differ."""
    return re.sub(r"^py(thon)?-?|-?py(thon)?$|\d+$", "", name) or name


def _requirements(piece: Piece) -> Iterator[Requirement]:
    """Yield a piece's requirements that an index can supply, under their names on the index."""
    for text in piece.installs:
        try:
            requirement = Requirement(re.sub(r"\+[\w.]+$", "", text))
        except InvalidRequirement:
            continue
        name = str(canonicalize_name(requirement.name))
        requirement.name, requirement.marker = ecosystem.SPELLINGS.get(name, name), None
        if not requirement.url and name not in {"pip", "uv", "wheel"} and not text.endswith(".whl"):
            yield requirement
