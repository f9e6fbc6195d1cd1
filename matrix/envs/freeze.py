"""Turn a user's environment file, in any format that listings.py reads, into pins."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from matrix.core.lock import Freeze, ProjectNeeds
from matrix.core.utils.git import read_versioned
from matrix.core.utils.processes import in_threads
from matrix.core.utils.redact import redact
from matrix.core.versions import applying, exact_version, names_of, parse_requirement
from matrix.envs.index import Index
from matrix.envs.listings import is_from_conda, requirement_lines
from matrix.envs.lock_files import registries
from matrix.envs.sources import Sources
from matrix.errors import InputError

_BUILD = re.compile(r"\+(cpu|cu\d+|rocm[\d.]+|xpu)$")
"""Matches the local version labels of builds that only PyTorch's own indexes serve."""


def read_pair(
    good: Path,
    bad: Path,
    python: str,
    index: Index | None = None,
    projects: Sequence[ProjectNeeds] = (),
) -> tuple[Freeze, Freeze]:
    """Read the good and the bad environment, to be installed from `index`.

    A line that cannot be installed is left out only if both files contain it.
    """
    sources = index.sources if index else None
    pair = read_freeze(good, python, sources, projects), read_freeze(bad, python, sources, projects)
    if index:
        _drop_unlisted(pair, index, python)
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
    path: Path, python: str, sources: Sources | None = None, projects: Sequence[ProjectNeeds] = ()
) -> Freeze:
    """Read one environment file.

    The user's `projects` are installed from their folders, so the lines that name them are skipped.
    """
    freeze = Freeze(path=path)
    backend, own_index = (sources.torch_backend, sources.project.indexes) if sources else ("", {})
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
        usable = _BUILD.sub(f"+{backend}" if backend else "", version)
        if usable != version and name not in own_index:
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
    if sources and freeze.is_uv_lock:
        _refuse_namesakes(freeze, sources)
    return freeze


def _refuse_namesakes(freeze: Freeze, sources: Sources) -> None:
    """Refuse to install the default index's package in place of one from an explicit index."""
    explicit = {
        t["url"].rstrip("/") for t in sources.uv_config.get("index", ()) if t.get("explicit")
    }
    replaced = {note.partition(" ")[0] for note in freeze.stand_ins}
    for name, url in registries(read_versioned(freeze.path), freeze.path).items():
        wanted = name in freeze.packages.keys() - replaced - sources.project.indexes.keys()
        if wanted and url.rstrip("/") in explicit:
            raise InputError(
                f"{freeze.path} takes {name} from an explicit index; "
                "add --with . for the project whose [tool.uv.sources] says so"
            )


def _drop_unlisted(pair: tuple[Freeze, Freeze], index: Index, python: str) -> None:
    """Leave out of both environments each conda package that the index lacks in either version.

    The search is still sound, since it checks that the good one passes and the bad one fails.
    """

    def is_unlisted(pin: tuple[str, str]) -> bool:
        try:
            return not index.named(*pin, python).usable
        except InputError:
            return True

    pins = sorted(
        {pin for each in pair if is_from_conda(each.path) for pin in each.packages.items()}
    )
    names = {
        pin[0] for pin, lacks in zip(pins, in_threads(is_unlisted, pins, 8), strict=True) if lacks
    }
    for freeze in pair:
        freeze.unlisted = [
            f"{n} {freeze.packages.pop(n)}" for n in sorted(names & freeze.packages.keys())
        ]
        freeze.requirements = [r for r in freeze.requirements if names_of([r])[0] not in names]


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
