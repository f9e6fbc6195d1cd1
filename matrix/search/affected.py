"""Describe a subset of a package's releases as a PEP 440 specifier."""

from collections.abc import Collection, Sequence

from packaging.specifiers import Specifier

from matrix.core.versions import version_key


def specifier(releases: Sequence[str], affected: Collection[str], *, open_ended: bool) -> str:
    """Return a specifier that matches exactly the `affected` versions among `releases`.

    `releases` are in version order. `open_ended` means that the last one is the newest release, so
    future releases are assumed to behave as it does.

    >>> specifier(["1.0", "1.0.post1", "1.1", "1.2", "1.3"], {"1.0.post1", "1.2"}, open_ended=True)
    '>=1.0.post1,<1.3,!=1.1'
    """
    local = [version for version in releases if version_key(version).local == "local"]
    releases = [version for version in releases if version not in local]
    positions = [n for n, version in enumerate(releases) if version in affected]
    if not positions:  # A wheel from --find-links is no evidence about any release.
        return f"=={[version for version in local if version in affected][-1]}"
    open_ended = open_ended and (not local or local[-1] in affected)
    first, last = positions[0], positions[-1]
    public = [version_key(version).public for version in releases]
    parts = [f">={public[first]}"]
    following = public[last + 1] if last + 1 < len(releases) else None
    # `<1.3` does not match 1.3rc1, so it cannot close a range that includes that pre-release.
    if following and all(Specifier(f"<{following}").contains(releases[n], True) for n in positions):
        parts.append(f"<{following}")
    elif following or not open_ended:
        parts.append(f"<={public[last]}")
    bounds = Specifier(parts[0]), Specifier(parts[-1])
    unaffected = [
        version
        for version in releases
        if version not in affected and all(bound.contains(version, True) for bound in bounds)
    ]
    return ",".join(parts + [f"!={version}" for version in unaffected])
