"""A release of a package, and the pure rules for choosing among releases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from matrix.core import ecosystem
from matrix.core.versions import PLATFORM, local_label, version_key


@dataclass(frozen=True, kw_only=True)
class Release:
    version: str
    uploaded: float | None = None
    yanked: bool = False
    usable: bool = True
    """False for a release that has no wheel for this platform and Python."""
    build: str = ""
    """For a wheel from --find-links, its digest."""
    address: str = ""
    """For a wheel from --find-links, where it is. Never stored."""
    nightly: bool = False

    @property
    def label(self) -> str:
        return local_label(self.version) if self.build else self.version

    @property
    def final(self) -> bool:
        return not version_key(self.version).is_prerelease


def preferred(releases: Sequence[Release]) -> list[Release]:
    """What an installer would choose from: unyanked finals, or pre-releases if there are none."""
    unyanked = [release for release in releases if not release.yanked]
    return [release for release in unyanked if release.final] or unyanked


def nearest(releases: Sequence[Release], version: str) -> Release | None:
    """The release of that version, or else the one to test in its place."""
    wanted = version_key(version)
    if exact := [release for release in releases if version_key(release.version) == wanted]:
        return exact[0]
    choices = preferred(releases)
    below = [release for release in choices if version_key(release.version) < wanted][-1:]
    above = [release for release in choices if version_key(release.version) > wanted][:1]

    def distance(release: Release) -> list[int]:
        parts = zip_longest(version_key(release.version).release, wanted.release, fillvalue=0)
        return [abs(one - other) for one, other in parts]

    return min(above + below, key=distance, default=None)


def stand_in_notes(package: str, wanted: str, release: Release) -> list[str]:
    if version_key(release.version) == version_key(wanted):
        return []
    return [f"{package} {wanted} has no wheel, so {release.version} stands in for it"]


def newest_on(releases: Sequence[Release], instant: float | None) -> Release | None:
    """The newest release at that instant, or else the first. With no instant, the newest."""
    choices = preferred(releases)
    known = [each for each in choices if instant is None or (each.uploaded or 0) <= instant]
    return known[-1] if known else next(iter(choices), None)


def no_wheel(what: str, python: str) -> str:
    return f"{what} has no wheel for Python {python} on {PLATFORM}"


def tags_of(package: str, version: str) -> list[str]:
    """The spellings that a release's tag may have, likeliest first."""
    dotted = re.sub(r"(?<=\d)(a|b|rc)", r".\1", version)
    forms = [dotted, version] if package in ecosystem.DOTTED_CANDIDATE_TAGS else [version, dotted]
    forms.append(re.sub(r"(?<=\d)(a|b|rc)", r"-\1", version))
    return [prefix + form for prefix in ("v", "", f"{package}-") for form in dict.fromkeys(forms)]


def compare_link(package: str, before: str, after: str) -> str | None:
    if package not in ecosystem.REPOSITORIES or "+local" in before + after:
        return None
    old, new = tags_of(package, before)[0], tags_of(package, after)[0]
    return f"{ecosystem.REPOSITORIES[package]}/compare/{old}...{new}"
