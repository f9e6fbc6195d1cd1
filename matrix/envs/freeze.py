"""Turn a user's environment file, in any format that listings.py reads, into pins."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from matrix.core.lock import Freeze, ProjectNeeds
from matrix.core.utils.redact import redact
from matrix.core.versions import applying, exact_version, parse_requirement
from matrix.envs.listings import requirement_lines
from matrix.errors import InputError

_BUILD = re.compile(r"\+(cpu|cu\d+|rocm[\d.]+|xpu)$")
"""Matches the local version labels of builds that only PyTorch's own indexes serve."""


def read_pair(
    good: Path, bad: Path, python: str, backend: str = "", projects: Sequence[ProjectNeeds] = ()
) -> tuple[Freeze, Freeze]:
    """Read the good and the bad environment.

    A line that cannot be installed is left out only if both files contain it.
    """
    pair = read_freeze(good, python, backend, projects), read_freeze(bad, python, backend, projects)
    for one, other in (pair, pair[::-1]):
        for line, where in one.left_out.items():
            if line not in other.left_out:
                raise InputError(
                    f"{where}: `{line}` cannot be installed from an index, and may be the culprit; "
                    "remove the line, or pin a version and pass its wheel with --find-links"
                )
    if pair[0].packages == pair[1].packages:
        replaced = any(freeze.stand_ins for freeze in pair)
        builds = ", in builds that cannot be told apart here" if replaced else ""
        raise InputError(
            f"{good} and {bad} hold the same versions{builds}; freeze both environments again"
        )
    return pair


def read_freeze(
    path: Path, python: str, backend: str = "", projects: Sequence[ProjectNeeds] = ()
) -> Freeze:
    """Read one environment file.

    `backend` is the build of torch to install, if not the default index's. The user's `projects`
    are installed from their folders, so the lines that name them are skipped.
    """
    freeze = Freeze(path=path)
    for where, line in requirement_lines(path, python, projects):
        if any(_is_own(line, project.name) for project in projects):
            continue
        if _is_local(line):
            freeze.left_out[redact(line)] = where
            continue
        requirement = parse_requirement(line, where)
        if not applying([str(requirement)], python):
            continue
        name, version = requirement.name, exact_version(requirement)
        if version is None:
            raise InputError(f"{where}: `{line}` names no one version; write {name}==VERSION")
        if (usable := _BUILD.sub(f"+{backend}" if backend else "", version)) != version:
            freeze.stand_ins.append(f"{name} {usable} stands in for {version}")
            version, requirement.specifier = usable, SpecifierSet(f"=={usable}")
        if freeze.packages.setdefault(name, version) != version:
            raise InputError(f"{where}: {name} is pinned twice, to different versions; keep one")
        requirement.marker = None
        freeze.requirements.append(str(requirement))
    if not freeze.packages:
        first = next(iter(freeze.left_out), None)
        named = "" if first is None else f" (`{first}` cannot be installed)"
        raise InputError(f"{path} pins no package{named}; write it with `pip freeze`")
    return freeze


def _is_own(line: str, project: str) -> bool:
    """Tell whether a requirements line refers to the user's own project.

    >>> [_is_own(x, "my-app") for x in ("my_app==1", "-e .", "-e git+x@1#egg=my_app", "my-app2==1")]
    [True, True, True, False]
    """
    named = re.sub(r"^(-e|--editable) *(.*#egg=|(file:)?/.*/)?", "", line)
    word = re.split(r"[^\w.-]", named)[0]
    return (word == "." and not named.startswith("./")) or canonicalize_name(word) == project


def _is_local(line: str) -> bool:
    """Tell whether a requirements line names a path or a URL rather than a release."""
    if line.startswith(("-e", "--editable")) or line.endswith((".whl", ".tar.gz", ".zip")):
        return True
    try:
        return bool(Requirement(line).url)
    except InvalidRequirement:
        return line.startswith(".") or "/" in line or "\\" in line
