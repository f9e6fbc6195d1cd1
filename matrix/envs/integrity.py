"""Check an environment's files against its wheels' RECORD files, and restore changed ones.

Every file's size is checked, and all files of a small wheel are hashed. Hashing torch would take
longer than a run, so in a large wheel only the files written since unpacking are hashed. A state
that passed the check is remembered by its files' inodes, sizes and times.
"""

import base64
import contextlib
import filecmp
import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from matrix.core.utils.files import digest
from matrix.envs.bytecode import read_record
from matrix.envs.environment import Environment, name_and_version

_LARGE_WHEEL = 20 * 10**6


class RecordRow(NamedTuple):
    """A row of RECORD."""

    name: str
    hash: str
    size: str


@dataclass(frozen=True)
class InstalledWheel:
    name: str
    info: Path
    files: Sequence[RecordRow]
    stamps: Path

    def is_intact(self) -> bool:
        """Tell whether the files match RECORD. A stamp file caches a positive answer."""
        try:
            stamp, suspects = self._state()
        except OSError:
            return False
        if not stamp.exists() and all(map(self._matches, suspects)):
            stamp.touch()
        return stamp.exists()

    def restore(self, fresh: Path) -> list[str]:
        """Restore changed files from a fresh copy of the wheel, and return their names.

        Comparing with the copy also tells a wrong RECORD from a changed file. Files are rewritten
        in place, which repairs every hard link to them.
        """
        changed = []
        for name, *_ in self.files:
            installed, original = self.info.parent / name, fresh / name
            if original.is_file() and not (
                installed.is_file() and filecmp.cmp(installed, original, shallow=False)
            ):
                installed.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, installed)
                # Bytecode is checked by size and whole seconds, so it could outlive its source.
                for compiled in (installed.parent / "__pycache__").glob(f"{installed.stem}.*.pyc"):
                    compiled.unlink(missing_ok=True)
                changed.append(name)
        with contextlib.suppress(OSError):  # RECORD may list a file that the wheel never held.
            self._state()[0].touch()
        return changed

    def _state(self) -> tuple[Path, list[RecordRow]]:
        """Return the stamp file for the current state, and the files to hash if it is missing."""
        folder, unpacked = str(self.info.parent), (self.info / "METADATA").stat().st_mtime_ns
        stats = [(row, os.stat(f"{folder}/{row.name}")) for row in self.files]
        if sum(stat.st_size for _, stat in stats) > _LARGE_WHEEL:
            stats = [
                (f, s) for f, s in stats if s.st_mtime_ns > unpacked or f.size != str(s.st_size)
            ]
            state = [(s.st_ino, s.st_size, s.st_mtime_ns) for _, s in stats]
        else:
            # A ctime cannot be set back, though it also changes with every new hard link.
            state = [(s.st_ino, s.st_size, s.st_ctime_ns) for _, s in stats]
        self.stamps.mkdir(parents=True, exist_ok=True)
        return self.stamps / f"sound-{digest(state)}", [row for row, _ in stats]

    def _matches(self, row: RecordRow) -> bool:
        algorithm, _, expected = row.hash.partition("=")
        with (self.info.parent / row.name).open("rb") as file:
            actual = hashlib.file_digest(file, algorithm).digest()
        return base64.urlsafe_b64encode(actual).decode().rstrip("=") == expected.rstrip("=")


def suspect_wheels(environment: Environment) -> list[InstalledWheel]:
    """Return the installed wheels whose files do not match their RECORD."""
    return [wheel for wheel in _wheels(environment) if not wheel.is_intact()]


@lru_cache(maxsize=4)
def _wheels(environment: Environment) -> list[InstalledWheel]:
    receipt = environment.receipt()
    shared = {wheel.name: wheel.bytecode for wheel in (receipt.wheels if receipt else ())}
    infos = environment.site_packages.glob("*.dist-info")
    records = {
        info: [RecordRow(*row) for row in read_record(info) if len(row) == 3] for info in infos
    }
    owners = Counter(row.name for files in records.values() for row in files)

    def checked(file: RecordRow) -> bool:
        """Tell whether to check a file: not if the installer made it or two wheels share it."""
        generated = (
            file.name.startswith("..") or file.name.endswith(".pyc") or ".dist-info/" in file.name
        )
        return bool(file.hash) and not generated and owners[file.name] == 1

    wheels = []
    for info, files in records.items():
        name = name_and_version(info)[0]
        stamps = environment.cache / "bytecode" / shared.get(name, name)
        wheels.append(InstalledWheel(name, info, list(filter(checked, files)), stamps))
    return wheels
