"""Use a release's sdist: build it if it is pure Python and has no wheel, or search its files."""

import contextlib
import io
import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet

from matrix.core.utils.files import digest, write_atomically
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.index import Index
from matrix.envs.uv import NoSolutionError, Uv, Wanted
from matrix.errors import InputError

_NO_COMPILER = {"CC": "false", "CXX": "false"}
"""An sdist that is not pure Python after all then fails at once, instead of compiling for hours."""
_UNREADABLE = (tarfile.TarError, zipfile.BadZipFile, EOFError)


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


def search_sdist(
    index: Index, cache: Path, package: str, version: str, pattern: str
) -> list[tuple[str, str]]:
    """Return the file and text of each line that matches. There are none if there is no sdist."""
    cached = cache / "index" / index.sources.index_id / f"{digest(package, version, pattern)}.json"
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(cached.read_bytes(), type=list[tuple[str, str]])
    if index.sources.offline:
        return []
    found, search = [], re.compile(pattern).search
    with contextlib.suppress(*_UNREADABLE):
        for name, content in _files(index.sdist(package, version)):
            if search(text := content.decode(errors="replace")):
                found += [(name.partition("/")[2], x) for x in text.split("\n") if search(x[:1000])]
    write_atomically(cached, msgspec.json.encode(found))
    return found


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
    except (*_UNREADABLE, StopIteration):
        built = "it cannot be unpacked"
    if isinstance(built, str):
        raise NoSolutionError(f"{package} {version} has only an sdist, and {built}", [package])
    return built


def _unpack(sdist: bytes | None, tree: Path) -> None:
    """Unpack the one folder of an sdist as `tree`. Nothing is written outside its parent."""
    unpacked = tree.with_name("unpacked")
    for name, content in _files(sdist):  # tarfile's `filter="data"` would need Python 3.11.4.
        if (path := Path(os.path.normpath(unpacked / name))).is_relative_to(unpacked):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    next(unpacked.glob("*/")).rename(tree)


def _files(sdist: bytes | None) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each regular file."""
    if sdist and sdist.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(sdist)) as zipped:
            yield from ((f.filename, zipped.read(f)) for f in zipped.infolist() if not f.is_dir())
    elif sdist:
        with tarfile.open(fileobj=io.BytesIO(sdist)) as tarred:
            for file in filter(tarfile.TarInfo.isfile, tarred):
                if content := tarred.extractfile(file):
                    yield file.name, content.read()
