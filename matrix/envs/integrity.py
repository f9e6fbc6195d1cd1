"""Whether an environment's files are still those that its wheels' RECORDs list.

Every file's size is checked, and the files of a light wheel are all hashed. Hashing torch would
take longer than a run, so of a heavy wheel only those written since it was unpacked are. A state
that was found sound is remembered by its files' inodes, sizes and times.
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

_HEAVY = 20 * 10**6


class Listed(NamedTuple):
    """A row of RECORD."""

    name: str
    hash: str
    size: str


@dataclass(frozen=True)
class InstalledWheel:
    name: str
    info: Path
    files: Sequence[Listed]
    stamps: Path

    def is_sound(self) -> bool:
        try:
            stamp, suspects = self._state()
        except OSError:
            return False
        if not stamp.exists() and all(map(self._matches, suspects)):
            stamp.touch()
        return stamp.exists()

    def restore(self, fresh: Path) -> list[str]:
        """From a new copy of the wheel, which also tells a wrong RECORD from a changed file.
        Files are rewritten in place, which mends every link to them."""
        changed = []
        for name, *_ in self.files:
            ours, sound = self.info.parent / name, fresh / name
            if sound.is_file() and not (ours.is_file() and filecmp.cmp(ours, sound, shallow=False)):
                ours.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(sound, ours)
                # Bytecode is checked by size and whole seconds, so it could outlive its source.
                for compiled in (ours.parent / "__pycache__").glob(f"{ours.stem}.*.pyc"):
                    compiled.unlink(missing_ok=True)
                changed.append(name)
        with contextlib.suppress(OSError):  # RECORD lists a file that the wheel never held
            self._state()[0].touch()
        return changed

    def _state(self) -> tuple[Path, list[Listed]]:
        """The stamp of the present state, and the files to hash if it is new."""
        folder, unpacked = str(self.info.parent), (self.info / "METADATA").stat().st_mtime_ns
        found = [(each, os.stat(f"{folder}/{each.name}")) for each in self.files]
        if sum(stat.st_size for _, stat in found) > _HEAVY:
            found = [
                (f, s) for f, s in found if s.st_mtime_ns > unpacked or f.size != str(s.st_size)
            ]
            state = [(s.st_ino, s.st_size, s.st_mtime_ns) for _, s in found]
        else:  # a ctime cannot be set back, but moves with every new link
            state = [(s.st_ino, s.st_size, s.st_ctime_ns) for _, s in found]
        self.stamps.mkdir(parents=True, exist_ok=True)
        return self.stamps / f"sound-{digest(state)}", [each for each, _ in found]

    def _matches(self, listed: Listed) -> bool:
        algorithm, _, expected = listed.hash.partition("=")
        with (self.info.parent / listed.name).open("rb") as file:
            found = hashlib.file_digest(file, algorithm).digest()
        return base64.urlsafe_b64encode(found).decode().rstrip("=") == expected.rstrip("=")


def suspect_wheels(environment: Environment) -> list[InstalledWheel]:
    return [wheel for wheel in _wheels(environment) if not wheel.is_sound()]


@lru_cache(maxsize=4)
def _wheels(environment: Environment) -> list[InstalledWheel]:
    receipt = environment.receipt()
    shared = {wheel.name: wheel.bytecode for wheel in (receipt.wheels if receipt else ())}
    infos = environment.site_packages.glob("*.dist-info")
    records = {info: [Listed(*row) for row in read_record(info) if len(row) == 3] for info in infos}
    owners = Counter(each.name for files in records.values() for each in files)

    def checked(file: Listed) -> bool:
        """Not what the installer made, nor a file that two wheels lay over each other."""
        made = (
            file.name.startswith("..") or file.name.endswith(".pyc") or ".dist-info/" in file.name
        )
        return bool(file.hash) and not made and owners[file.name] == 1

    wheels = []
    for info, files in records.items():
        name = name_and_version(info)[0]
        stamps = environment.cache / "bytecode" / shared.get(name, name)
        wheels.append(InstalledWheel(name, info, list(filter(checked, files)), stamps))
    return wheels
