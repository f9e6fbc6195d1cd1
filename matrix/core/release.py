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
    """False if it has no wheel for this platform and Python, and none can be built."""
    pure_sdist: bool = False
    """True if it has only an sdist, and no release of the package has had a compiled wheel."""
    build: str = ""
    """The digest of a wheel from --find-links."""
    address: str = ""
    """The URL of a wheel from --find-links. Never stored."""
    nightly: bool = False

    @property
    def label(self) -> str:
        return local_label(self.version) if self.build else self.version

    @property
    def final(self) -> bool:
        return not version_key(self.version).is_prerelease


def preferred(releases: Sequence[Release]) -> list[Release]:
    """Return the releases that pip would consider: unyanked finals, or else pre-releases."""
    unyanked = [release for release in releases if not release.yanked]
    return [release for release in unyanked if release.final] or unyanked


def nearest(releases: Sequence[Release], version: str) -> Release | None:
    """Return the release with this version, or else the closest one to test instead."""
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
    """Return a note if `release` is tested instead of the wanted version."""
    if version_key(release.version) == version_key(wanted):
        return []
    return [f"{package} {wanted} has no wheel, so {release.version} stands in for it"]


def newest_on(releases: Sequence[Release], instant: float | None) -> Release | None:
    """Return the newest release at that time, or the first release if none existed yet.

    With no time, return the newest release.
    """
    choices = preferred(releases)
    published = [r for r in choices if instant is None or (r.uploaded or 0) <= instant]
    return published[-1] if published else next(iter(choices), None)


def no_wheel(what: str, python: str) -> str:
    """Return the message that a package or release has no usable wheel."""
    return f"{what} has no wheel for Python {python} on {PLATFORM}"


def tags_of(package: str, version: str) -> list[str]:
    """Return the possible git tags of a release, likeliest first."""
    dotted = re.sub(r"(?<=\d)(a|b|rc)", r".\1", version)
    forms = [dotted, version] if package in ecosystem.DOTTED_CANDIDATE_TAGS else [version, dotted]
    forms.append(re.sub(r"(?<=\d)(a|b|rc)", r"-\1", version))
    prefixes = ("", "v") if package in ecosystem.BARE_TAGS else ("v", "")
    return [prefix + form for prefix in (*prefixes, f"{package}-") for form in dict.fromkeys(forms)]


def compare_link(package: str, before: str, after: str) -> str | None:
    """Return the GitHub URL that compares two releases, if there is one."""
    if package not in ecosystem.REPOSITORIES or "+local" in before + after:
        return None
    old, new = tags_of(package, before)[0], tags_of(package, after)[0]
    return f"{ecosystem.REPOSITORIES[package]}/compare/{old}...{new}"
