"""Make a pure-Python release installable where the index has only its sdist."""

import io
import os
import tarfile
import zipfile
from pathlib import Path

from packaging.specifiers import SpecifierSet

from matrix.envs.artifacts import ArtifactCache
from matrix.envs.index import Index
from matrix.envs.uv import NoSolutionError, Uv, Wanted
from matrix.errors import InputError

_NO_COMPILER = {"CC": "false", "CXX": "false"}
"""An sdist that is not pure Python after all then fails at once, instead of compiling for hours."""


def options_for_sdist(index: Index, cache: Path, wanted: Wanted) -> list[str]:
    """Return the options with which uv can install a package that lacks a wheel, if any.

    For a user's project uv builds it, as it does for them. Otherwise it is built in the sandbox,
    since a stranger's script may have asked for it.
    """
    fitting = [
        release
        for release in index.releases(wanted.package, wanted.python)
        if release.pure_sdist
        and SpecifierSet(wanted.specifier).contains(release.version, prereleases=True)
        and (wanted.cutoff is None or (release.uploaded or 0) < wanted.cutoff)
    ]
    if not fitting:
        return []
    if index.sources.project.builds_sdists:
        return [f"--no-binary={wanted.package}"]
    newest = max(reversed(fitting), key=lambda release: (not release.yanked, release.final))
    wheel = _wheel(index, cache, wanted.package, newest.version, wanted.python)
    return [f"--find-links={wheel.parent}"]


def _wheel(index: Index, cache: Path, package: str, version: str, python: str) -> Path:
    from matrix.envs.builder import Builder

    artifacts = ArtifactCache(cache)
    builder = Builder(
        uv=Uv(index.sources, cache),
        artifacts=artifacts,
        package=package,
        python=python,
        retry=index.sources.refresh,
        variables=_NO_COMPILER,
        always_confined=True,
    )
    try:
        with artifacts.in_use():
            source = f"{version} {index.sources.index_id}"
            built = builder.wheel(source, lambda tree: _unpack(index.sdist(package, version), tree))
    except InputError:
        built = "there is no sandbox to build it in"
    except (tarfile.TarError, zipfile.BadZipFile, StopIteration):
        built = "it cannot be unpacked"
    if isinstance(built, str):
        raise NoSolutionError(f"{package} {version} has only an sdist, and {built}", [package])
    return built


def _unpack(sdist: bytes, tree: Path) -> None:
    """Unpack the one folder of an sdist as `tree`. Nothing is written outside its parent."""
    unpacked = tree.with_name("unpacked")
    if sdist.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(sdist)) as zipped:
            zipped.extractall(unpacked)
    else:
        with tarfile.open(fileobj=io.BytesIO(sdist)) as tarred:
            # `filter="data"` would need Python 3.11.4.
            for file in filter(tarfile.TarInfo.isfile, tarred):
                path = Path(os.path.normpath(unpacked / file.name))
                if path.is_relative_to(unpacked) and (content := tarred.extractfile(file)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content.read())
    next(unpacked.glob("*/")).rename(tree)
