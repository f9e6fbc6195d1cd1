"""Results on disk: plain JSON, written atomically and never changed, so stores merge by copying.

    repros/KEY/RANDOM.json                a repro's text and header
    files/CODE/RANDOM.json                its side files
    releases/KEY/RANDOM.json              a package's releases, so a reader knows what was not run
    resolutions/KEY/RANDOM.json           a request and its lock
    observations/CODE/LOCK/RANDOM.json    runs of one repro's code in one lock
    explanations/CODE/LOCK/RANDOM.json    the nodes at fault, where that repro is a model
    series/CODE/RANDOM.json               measurements along releases, all from one command
    commits/KEY/RANDOM.json               the commit that is proven for one transition
    comparisons/KEY/RANDOM.json           what `matrix compare` found between two builds

docs/format.md describes the fields.
"""

import math
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from matrix.core.findings import Comparison, Explained, Proof
from matrix.core.lock import Lock, Request, Resolution
from matrix.core.measure import Series
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.store.keys import lock_key, name_key, request_key
from matrix.core.store.records import Releases, Runs, SideFiles, from_format_2, repro_from_format_2
from matrix.core.utils.files import digest, write_atomically
from matrix.core.versions import Versions
from matrix.errors import InputError

FORMAT = 3

T = TypeVar("T")


class _Envelope(msgspec.Struct, Generic[T]):
    format: int
    written: float
    record: T


class _Format(msgspec.Struct):
    format: int


_KINDS: dict[str, Any] = {
    "repros": _Envelope[Repro],
    "files": _Envelope[SideFiles],
    "releases": _Envelope[Releases],
    "resolutions": _Envelope[Resolution],
    "observations": _Envelope[Runs],
    "explanations": _Envelope[Explained],
    "series": _Envelope[Series],
    "commits": _Envelope[Proof],
    "comparisons": _Envelope[Comparison],
}


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None], until: float = math.inf) -> None:
        """Open a store. With `until`, records written at or after that time are ignored."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; results go in a folder")
        self.folder = folder
        self._warn = warn
        self._until = until
        self.damaged: set[str] = set()
        self._last_read: dict[str, dict[str, _Envelope[Any] | None]] = {}
        """Kind -> the files that were read last.

        Caching is safe since files never change, and shrinking reads one growing folder thousands
        of times.
        """

    def add_repro(self, repro: Repro) -> None:
        if self.repro(repro.name) != repro.redacted():
            self._write("repros", name_key(repro.name), repro.redacted())

    def add_side_files(self, code: str, files: SideFiles) -> None:
        if files != self.side_files(code):
            self._write("files", code, files)

    def side_files(self, code: str) -> SideFiles | None:
        return next(reversed(self._read("files", code)), None)

    def repro(self, name: str) -> Repro | None:
        versions: list[Repro] = self._read("repros", name_key(name))
        return versions[-1] if versions else None

    def repros(self) -> list[Repro]:
        """Return the newest version of each repro, sorted by name."""
        histories = (self._read("repros", key) for key in self._names_in("repros"))
        newest = (history[-1] for history in histories if history)
        return sorted(newest, key=lambda repro: repro.name)

    def add_releases(self, releases: Releases) -> None:
        if releases != self.releases(releases.package, releases.python, releases.platform):
            self._write("releases", name_key(releases.package), releases)

    def releases(self, package: str, python: str, platform: str) -> Releases:
        """Return a package's releases as last seen on the index, or an empty record."""
        records: list[Releases] = self._read("releases", name_key(package))
        for record in reversed(records):
            if (record.python, record.platform) == (python, platform):
                return record
        return Releases(package=package, versions=(), python=python, platform=platform)

    def add_resolution(self, resolution: Resolution) -> None:
        self._write("resolutions", request_key(resolution.request), resolution)

    def resolutions(self, request: Request) -> list[Resolution]:
        """Return the stored resolutions of a request, oldest first."""
        return self._read("resolutions", request_key(request))

    def all_resolutions(self) -> Iterator[Resolution]:
        for key in self._names_in("resolutions"):
            yield from self._read("resolutions", key)

    def add_observations(
        self, code: str, lock: Lock, installed: Versions, observations: Sequence[Observation]
    ) -> None:
        runs = Runs(
            code=code, lock=lock_key(lock), installed=installed, observations=tuple(observations)
        )
        self._write("observations", f"{code}/{runs.lock}", runs)

    def observations(self, code: str, lock: str) -> dict[tuple[str, ...], list[Observation]]:
        """Return the observations in the lock with this key, grouped by their arguments."""
        by_arguments: dict[tuple[str, ...], list[Observation]] = {}
        for runs in self._read("observations", f"{code}/{lock}"):
            for observation in runs.observations:
                by_arguments.setdefault(observation.arguments, []).append(observation)
        return by_arguments

    def observed_locks(self, code: str) -> list[str]:
        return self._names_in(f"observations/{code}")

    def add_explanation(self, code: str, lock: Lock, explained: Explained) -> None:
        if explained != self.explanation(code, lock):
            self._write("explanations", f"{code}/{lock_key(lock)}", explained)

    def explanation(self, code: str, lock: Lock) -> Explained | None:
        return next(reversed(self._read("explanations", f"{code}/{lock_key(lock)}")), None)

    def add_series(self, code: str, series: Series) -> None:
        self._write("series", code, series)

    def series(self, code: str) -> list[Series]:
        """Return the stored series of a repro's code, oldest first."""
        return self._read("series", code)

    def add_proof(self, transition: str, proof: Proof) -> None:
        if proof != self.proof(transition):
            self._write("commits", transition, proof)

    def proof(self, transition: str) -> Proof | None:
        return next(reversed(self._read("commits", transition)), None)

    def add_comparison(self, comparison: Comparison) -> None:
        builds = comparison.package, comparison.old, comparison.new
        key = digest(*builds, comparison.only, comparison.platform)
        earlier = self._read("comparisons", key)[-1:]
        if comparison not in (replace(each, time=comparison.time) for each in earlier):
            self._write("comparisons", key, comparison)

    def comparisons(self) -> list[Comparison]:
        """Return the newest result of each comparison."""
        histories = (self._read("comparisons", key) for key in self._names_in("comparisons"))
        return [history[-1] for history in histories if history]

    def listing(self, *folders: str) -> list[tuple[str, int, int]]:
        """Return the path, size and modification time of every record under these folders."""
        paths = (path for folder in folders for path in (self.folder / folder).rglob("*.json"))
        return sorted((str(p), (stat := p.lstat()).st_size, stat.st_mtime_ns) for p in paths)

    def merge(self, other: "Store") -> int:
        """Copy in the undamaged records that this store lacks, and return their number."""
        copied = 0
        for kind in _KINDS:
            for path in sorted((other.folder / kind).rglob("*.json")):
                target = self.folder / path.relative_to(other.folder)
                if target.exists() or path.is_symlink():
                    continue
                if envelope := other._decode(kind, str(path)):
                    # An older format may hold private side files, which must not spread.
                    data = msgspec.json.encode(envelope) if kind == "files" else path.read_bytes()
                    self._write_file(target, data)
                    copied += 1
        return copied

    def _names_in(self, folder: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(f"{self.folder}/{folder}") if name[0] != ".")
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _write(self, kind: str, key: str, record: object) -> None:
        data = msgspec.json.encode(_Envelope(FORMAT, time.time(), record))
        self._write_file(self.folder / kind / key / f"{uuid.uuid4().hex[:16]}.json", data + b"\n")

    def _write_file(self, path: Path, data: bytes) -> None:
        ignore = self.folder.parent / ".gitignore"
        if ignore.parent.name == ".matrix" and not ignore.exists():
            write_atomically(ignore, b"*\n")
        write_atomically(path, data)

    def _read(self, kind: str, key: str) -> list[Any]:
        """Return the records under a key, oldest first."""
        folder, last = f"{self.folder}/{kind}/{key}", self._last_read.get(kind, {})
        paths = [
            f"{folder}/{name}" for name in self._names_in(f"{kind}/{key}") if name.endswith(".json")
        ]
        opened = self._last_read[kind] = {
            path: last.get(path) or self._decode(kind, path) for path in paths
        }
        envelopes = sorted(filter(None, opened.values()), key=lambda envelope: envelope.written)
        return [envelope.record for envelope in envelopes if envelope.written < self._until]

    def _decode(self, kind: str, path: str) -> _Envelope[Any] | None:
        """Read one file and upgrade it to the current format. If it is damaged, warn once."""
        try:
            with open(path, "rb") as file:
                data = file.read()
            if (file_format := msgspec.json.decode(data, type=_Format).format) > FORMAT:
                raise InputError(
                    f"{path} has format {file_format}, and this version reads up to {FORMAT}; "
                    "upgrade stackmatrix"
                )
            envelope: _Envelope[Any] = msgspec.json.decode(data, type=_KINDS[kind])
            if file_format < FORMAT and kind == "repros":
                envelope.record = repro_from_format_2(msgspec.json.decode(data)["record"])
        except (OSError, ValueError, msgspec.DecodeError) as error:
            if path not in self.damaged:
                self.damaged.add(path)
                self._warn(f"skipping {path}, which is damaged: {error}")
            return None
        if file_format < FORMAT:
            return _Envelope(FORMAT, envelope.written, from_format_2(envelope.record))
        return envelope
