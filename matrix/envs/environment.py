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
    """The bytes on disk, which are shared by all environments with this wheel."""
    bytecode: str
    """The name of the shared folder that holds the wheel's bytecode."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """The record of a finished install.

    It is written last and removed first, so an environment without one is half built.
    """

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
        """The Python installation that the environment was created from."""
        return self.python.resolve().parent.parent

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    @property
    def receipt_file(self) -> Path:
        """The receipt's path. Its modification time is when the environment was last used."""
        return self.folder / "receipt.json"

    @property
    def use_lock(self) -> Path:
        """The lock file that is held shared to build or use, and exclusively to remove."""
        return self.cache / "locks" / f"use-{self.folder.name}"

    @property
    def needed_paths(self) -> tuple[Path, ...]:
        """The paths that a process must be able to read to run in this environment."""
        return self.base, self.folder, self.cache / "bytecode"

    def receipt(self) -> Receipt | None:
        try:
            return msgspec.json.decode(self.receipt_file.read_bytes(), type=Receipt)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def installed(self) -> Versions:
        records = self.folder.glob("lib/*/site-packages/*.dist-info/RECORD")
        return dict(name_and_version(record.parent) for record in records)

    def holds(self, wanted: Versions) -> bool:
        """Tell whether exactly these versions are installed.

        A post-release may be the earlier wheel with new metadata, and keep its folder's name.
        """
        found = self.installed()
        return found.keys() == wanted.keys() and all(
            found[name] in {version, version.partition(".post")[0]}
            for name, version in wanted.items()
        )

    def provider(self, module: str) -> str:
        """Return "name version" of the only package that installed a top-level module, or ""."""
        prefixes = (f"{module}/", f"{module}.")
        providers = [
            " ".join(name_and_version(record.parent))
            for record in self.site_packages.glob("*.dist-info/RECORD")
            if any(line.startswith(prefixes) for line in record.read_text("utf-8").splitlines())
        ]
        return providers[0] if len(providers) == 1 else ""


def name_and_version(dist_info: Path) -> tuple[str, str]:
    name, _, version = dist_info.stem.rpartition("-")
    return canonicalize_name(name), str(version_key(version.replace("_", "+")))
