"""Some of a package's releases, as a PEP 440 specifier."""

from collections.abc import Collection, Sequence

from packaging.specifiers import Specifier

from matrix.core.versions import version_key


def specifier(releases: Sequence[str], affected: Collection[str], *, open_ended: bool) -> str:
    """Matches exactly the affected ones among `releases`, which are in version order.

    `open_ended` says that the last is the newest, so that later ones are taken to follow it.

    >>> specifier(["1.0", "1.0.post1", "1.1", "1.2", "1.3"], {"1.0.post1", "1.2"}, open_ended=True)
    '>=1.0.post1,<1.3,!=1.1'
    """
    own = [version for version in releases if version_key(version).local == "local"]
    releases = [version for version in releases if version not in own]
    positions = [n for n, version in enumerate(releases) if version in affected]
    if not positions:  # a wheel from --find-links says nothing of any release
        return f"=={[version for version in own if version in affected][-1]}"
    open_ended = open_ended and (not own or own[-1] in affected)
    first, last = positions[0], positions[-1]
    public = [version_key(version).public for version in releases]
    parts = [f">={public[first]}"]
    following = public[last + 1] if last + 1 < len(releases) else None
    # `<1.3` matches no 1.3rc1, so it cannot close a range that holds one.
    if following and all(Specifier(f"<{following}").contains(releases[n], True) for n in positions):
        parts.append(f"<{following}")
    elif following or not open_ended:
        parts.append(f"<={public[last]}")
    inside = Specifier(parts[0]), Specifier(parts[-1])
    spared = [
        version
        for version in releases
        if version not in affected and all(bound.contains(version, True) for bound in inside)
    ]
    return ",".join(parts + [f"!={version}" for version in spared])
