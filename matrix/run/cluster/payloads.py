"""Runs as they travel to a worker: with each file named by its content, and sent apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from matrix import __version__
from matrix.core.job import Files, Job
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.utils.files import file_digest, own_code
from matrix.core.versions import PLATFORM, Versions
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.environments import Environments
from matrix.run.executor import Batch
from matrix.run.settings import Settings

Folder = Mapping[str, str]
"""A path in it -> the name of that file's content, which ends in `x` if it is a program."""


@dataclass(frozen=True, kw_only=True)
class PackedJob:
    job: Job
    """Without its side files."""
    copied: Folder
    linked: Folder


@dataclass(frozen=True, kw_only=True)
class TaskPayload:
    identity: str
    lock: Lock
    label: str
    chunks: Sequence[Sequence[PackedJob]]
    """Each run as often as it is to be made."""
    settings: Settings
    sources: Mapping[str, Any]
    """Fields of `Sources`."""
    offline: bool
    wheel_pages: tuple[str, ...]
    wheels: Folder
    """Those of the lock that come from a folder of --find-links."""
    own_builds: Mapping[str, Folder]
    """Builds of our own, by their keys."""

    @property
    def contents(self) -> set[str]:
        beside = (
            folder for c in self.chunks for each in c for folder in (each.copied, each.linked)
        )
        return {
            name
            for each in (self.wheels, *self.own_builds.values(), *beside)
            for name in each.values()
        }


@dataclass(frozen=True, kw_only=True)
class Reply:
    seen: Sequence[Sequence[Observation]] = ()
    """For each chunk, as far as it got."""
    installed: Versions | None = None
    fault: str = ""
    """Of the worker's machine."""
    misplaced: bool = False
    """Dask gave it to a worker that is unfit or lacks its files, as when the chosen one died."""


def identity() -> str:
    """Equal for two installations that make a run alike."""
    return f"stackmatrix {__version__} ({own_code()[:8]}) on {PLATFORM}"


class Packer:
    def __init__(self, environments: Environments, settings: Settings) -> None:
        self.files: dict[str, Path] = {}
        """By the name of its content."""
        self._environments, self._settings = environments, settings
        self._content = cache(self._name)

    def pack(self, batch: Batch, chunks: Iterable[Sequence[Job]]) -> TaskPayload:
        sources, lock = self._environments.sources, batch.lock
        index, artifacts = self._environments.index, ArtifactCache(self._environments.cache)
        own = (index.local(name, version, lock.python) for name, version in lock.packages.items())
        addresses = (urlsplit(each.address) for each in own if each)
        wheels = [Path(url2pathname(each.path)) for each in addresses if each.scheme == "file"]
        return TaskPayload(
            identity=identity(),
            lock=lock,
            label=batch.label,
            chunks=[list(map(self._run, chunk)) for chunk in chunks],
            settings=self._settings,
            sources={
                "index_url": next((each.url_with_login for each in sources.indexes[-1:]), ""),
                "uv_config": sources.portable_config,
                "nightly_index": sources.nightly_index,
                "torch_backend": sources.torch_backend,
            },
            offline=sources.offline,
            wheel_pages=tuple(each for each in sources.find_links if "://" in each),
            wheels=self._folder(wheels),
            own_builds={
                lock.builds[name]: self._folder(artifacts.at(lock.builds[name]).iterdir())
                for name in lock.own_builds
            },
        )

    def _run(self, job: Job) -> PackedJob:
        beside = job.files.beside
        contents = {name: self._content(path) for name, path in beside.items()}
        linked = {name: contents[name] for name in beside if job.files.is_linked(beside[name])}
        return PackedJob(
            job=replace(job, files=Files(), then=None),
            copied={name: each for name, each in contents.items() if name not in linked},
            linked=linked,
        )

    def _folder(self, paths: Iterable[Path]) -> Folder:
        return {path.name: self._content(path) for path in paths}

    def _name(self, path: Path) -> str:
        name = file_digest(path) + ("x" if path.stat().st_mode & 0o100 else "")
        self.files[name] = path
        return name
