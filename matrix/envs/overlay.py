"""Apply patched Python files over an installed wheel, in a dedicated environment.

Installed files are hard links that other environments share, so a file is always replaced and never
written in place.
"""

import csv
from collections.abc import Mapping
from pathlib import Path

import msgspec

from matrix.core.lock import Lock
from matrix.core.utils.files import digest, write_atomically
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.bytecode import read_record
from matrix.envs.environment import Environment, name_and_version

Overlay = Mapping[str, str | None]
"""A path in the wheel -> its new text, or None to delete the file."""

_FILE = "overlay.json"


def overlaid(artifacts: ArtifactCache, lock: Lock, package: str, overlay: Overlay) -> Lock:
    """Save the overlay in the artifact cache, and return a lock that applies it to `package`."""
    key = digest(lock.builds.get(package), overlay)
    built = artifacts.at(lock.builds[package]).glob("*.whl") if package in lock.own_builds else ()

    def fill(folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.json.encode(overlay))
        for wheel in built:  # The files go over our own wheel, and not over a release.
            (folder / wheel.name).hardlink_to(wheel)

    artifacts.folder(key, fill)
    return lock.with_own_build(package, key)


def python_files(environment: Environment, distribution: str) -> dict[str, str]:
    """Return path -> source text for a distribution's Python files."""
    return {
        name: (environment.site_packages / name).read_text("utf-8", "replace")
        for name, *_ in read_record(_dist_info(environment, distribution))
        if name.endswith(".py") and not name.startswith("..")
    }


def apply_overlay(environment: Environment, distribution: str, folder: Path) -> None:
    """Write the patched files, and drop them from RECORD so that no repair restores them."""
    if not (folder / _FILE).exists():  # This build is a whole wheel, not an overlay.
        return
    overlay: Overlay = msgspec.json.decode((folder / _FILE).read_bytes())
    for name, text in overlay.items():
        path = environment.site_packages / name
        path.unlink(missing_ok=True)
        if text is not None:
            write_atomically(path, text.encode())
        if (shared := path.parent / "__pycache__").is_symlink():
            shared.unlink()
    record = _dist_info(environment, distribution) / "RECORD"
    rows = [row for row in read_record(record.parent) if row[0] not in overlay]
    record.unlink()
    with record.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def _dist_info(environment: Environment, distribution: str) -> Path:
    infos = environment.site_packages.glob("*.dist-info")
    return next(info for info in infos if name_and_version(info)[0] == distribution)
