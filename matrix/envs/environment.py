"""An environment on disk, and the layout of the cache that holds it."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from matrix.core.lock import Lock
from matrix.core.versions import Versions, version_key


def cache_folder() -> Path:
    if chosen := os.environ.get("STACKMATRIX_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_cache_path

    return user_cache_path("stackmatrix").resolve()


@dataclass(frozen=True, kw_only=True)
class Wheel:
    name: str
    version: str
    size: int
    """Bytes on disk, which environments with the same wheel share."""
    bytecode: str
    """The folder that holds its compiled files."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """Written last, and removed first: an environment without one is half built."""

    lock: Lock
    wheels: tuple[Wheel, ...]


@dataclass(frozen=True)
class Environment:
    folder: Path

    @property
    def cache(self) -> Path:
        return self.folder.parent.parent

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def base(self) -> Path:
        """The installation of Python that it was made from."""
        return self.python.resolve().parent.parent

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    @property
    def receipt_file(self) -> Path:
        """Its modification time says when the environment was last used."""
        return self.folder / "receipt.json"

    @property
    def use_lock(self) -> Path:
        """Shared by whoever builds or uses it, and taken alone by whoever removes it."""
        return self.cache / "locks" / f"use-{self.folder.name}"

    @property
    def needed_paths(self) -> tuple[Path, ...]:
        """What a process must be able to read in order to run in this environment."""
        return self.base, self.folder, self.cache / "bytecode"

    def receipt(self) -> Receipt | None:
        try:
            return msgspec.json.decode(self.receipt_file.read_bytes(), type=Receipt)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def installed(self) -> Versions:
        records = self.folder.glob("lib/*/site-packages/*.dist-info/RECORD")
        return dict(name_and_version(record.parent) for record in records)

    def provider(self, module: str) -> str:
        """The package and version that installed a top-level module, if just one did."""
        starts = (f"{module}/", f"{module}.")
        found = [
            " ".join(name_and_version(record.parent))
            for record in self.site_packages.glob("*.dist-info/RECORD")
            if any(line.startswith(starts) for line in record.read_text("utf-8").splitlines())
        ]
        return found[0] if len(found) == 1 else ""


def name_and_version(dist_info: Path) -> tuple[str, str]:
    name, _, version = dist_info.stem.rpartition("-")
    return canonicalize_name(name), str(version_key(version.replace("_", "+")))
