"""The messages exchanged with workers. Files are named by content hash, and sent separately."""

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
from matrix.core.utils.files import file_digest, source_digest
from matrix.core.versions import PLATFORM, Versions
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.environments import Environments
from matrix.run.executor import Batch
from matrix.run.settings import Settings

Folder = Mapping[str, str]
"""A path in the folder -> the file's content name: its digest, plus `x` if it is executable."""


@dataclass(frozen=True, kw_only=True)
class PackedJob:
    job: Job
    """The job without its data files, which `copied` and `linked` name."""
    copied: Folder
    linked: Folder


@dataclass(frozen=True, kw_only=True)
class TaskPayload:
    identity: str
    lock: Lock
    label: str
    chunks: Sequence[Sequence[PackedJob]]
    """The jobs, each repeated as many times as it is to run."""
    settings: Settings
    sources: Mapping[str, Any]
    """Keyword arguments for `Sources`."""
    offline: bool
    wheel_pages: tuple[str, ...]
    wheels: Folder
    """The lock's wheels that come from a --find-links folder."""
    own_builds: Mapping[str, Folder]
    """Our own builds, by their keys in the artifact cache."""

    @property
    def contents(self) -> set[str]:
        """The content names of all files that the worker needs."""
        folders = [self.wheels, *self.own_builds.values()]
        for chunk in self.chunks:
            for packed in chunk:
                folders += [packed.copied, packed.linked]
        return {name for folder in folders for name in folder.values()}


@dataclass(frozen=True, kw_only=True)
class Reply:
    seen: Sequence[Sequence[Observation]] = ()
    """The observations for each chunk, as far as the task got."""
    installed: Versions | None = None
    fault: str = ""
    """The error message, if the worker's machine failed."""
    misplaced: bool = False
    """True if Dask moved the task to a worker that is unusable or lacks its files.

    That happens when the chosen worker dies.
    """


def identity() -> str:
    """Return a string that is equal for two installations only if they run jobs identically."""
    return f"stackmatrix {__version__} ({source_digest()[:8]}) on {PLATFORM}"


class Packer:
    """Build task payloads, and remember which local files they refer to."""

    def __init__(self, environments: Environments, settings: Settings) -> None:
        self.files: dict[str, Path] = {}
        """Content name -> the local file."""
        self._environments, self._settings = environments, settings
        self._content = cache(self._register_file)

    def pack(self, batch: Batch, chunks: Iterable[Sequence[Job]]) -> TaskPayload:
        sources, lock = self._environments.sources, batch.lock
        index, artifacts = self._environments.index, ArtifactCache(self._environments.cache)
        own = (index.local(name, version, lock.python) for name, version in lock.packages.items())
        addresses = (urlsplit(wheel.address) for wheel in own if wheel)
        wheels = [Path(url2pathname(wheel.path)) for wheel in addresses if wheel.scheme == "file"]
        return TaskPayload(
            identity=identity(),
            lock=lock,
            label=batch.label,
            chunks=[list(map(self._pack_job, chunk)) for chunk in chunks],
            settings=self._settings,
            sources={
                "index_url": next((entry.url_with_login for entry in sources.indexes[-1:]), ""),
                "uv_config": sources.portable_config,
                "nightly_index": sources.nightly_index,
                "torch_backend": sources.torch_backend,
                "project": sources.project.portable,
            },
            offline=sources.offline,
            wheel_pages=tuple(link for link in sources.find_links if "://" in link),
            wheels=self._folder(wheels),
            own_builds={
                lock.builds[name]: self._folder(artifacts.at(lock.builds[name]).iterdir())
                for name in lock.own_builds
            },
        )

    def _pack_job(self, job: Job) -> PackedJob:
        beside = job.files.beside
        contents = {name: self._content(path) for name, path in beside.items()}
        linked = {name: contents[name] for name in beside if job.files.is_linked(beside[name])}
        return PackedJob(
            job=replace(job, files=Files(), then=None),
            copied={name: content for name, content in contents.items() if name not in linked},
            linked=linked,
        )

    def _folder(self, paths: Iterable[Path]) -> Folder:
        return {path.name: self._content(path) for path in paths}

    def _register_file(self, path: Path) -> str:
        name = file_digest(path) + ("x" if path.stat().st_mode & 0o100 else "")
        self.files[name] = path
        return name
