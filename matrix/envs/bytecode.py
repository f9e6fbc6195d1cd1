"""Compile each wheel once, however many environments hold it.

Every `__pycache__` of a wheel is a link to a folder that its environments share. Python fills it
as it imports, and checks each file against its source's size and time, as it always does.

A run in the sandbox cannot write there. It reports which modules it imported, and those are
compiled before the next such run, in any environment.
"""

import csv
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from matrix.core.utils.files import digest, file_digest, read_text, write_atomically
from matrix.core.utils.processes import capture
from matrix.envs.environment import Environment, Wheel, name_and_version

_MODULE = r"((?a:\w[\w/]*)\.py)"


def share_bytecode(environment: Environment) -> tuple[Wheel, ...]:
    """Link each `__pycache__` to its shared folder, and return the installed wheels."""
    site_packages = environment.site_packages
    records = {info: read_record(info) for info in sorted(site_packages.glob("*.dist-info"))}
    sources = {
        info: [row for row in rows if row[0].endswith(".py") and not row[0].startswith("..")]
        for info, rows in records.items()
    }
    folders = {info: {posixpath.dirname(row[0]) for row in sources[info]} for info in records}
    owners = Counter(folder for own_folders in folders.values() for folder in own_folders)

    wheels = []
    for info, rows in records.items():
        name, version = name_and_version(info)
        # A build may leave the hashes out of RECORD, and two commits often have one version.
        unhashed = (site_packages / row[0] for row in sorted(sources[info]) if not any(row[1:2]))
        contents = [file_digest(path) for path in unhashed if path.is_file()]
        shared = f"{name}-{version}-{digest(sorted(sources[info]), *contents)}"
        for folder in folders[info]:
            link = site_packages / folder / "__pycache__"
            # An old wheel's RECORD may list a folder that is not installed.
            if folder and owners[folder] == 1 and link.parent.is_dir() and not link.exists():
                target = environment.cache / "bytecode" / shared / folder.replace("/", ".")
                target.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)
        size = sum(int(row[2]) for row in rows if row[2:] and row[2].isdigit())
        wheels.append(Wheel(name=name, version=version, size=size, bytecode=shared))
    return tuple(wheels)


class ImportedModules:
    """The installed source files that sandboxed scripts about one package have imported."""

    def __init__(self, environment: Environment, package: str) -> None:
        self._environment = environment
        self._record = environment.cache / "bytecode" / f"imports-{digest(package)}.txt"

    def compile(self) -> None:
        """Compile those that the environment has, and that lack bytecode. No wheel's code runs."""
        packages = self._environment.site_packages
        tag = packages.parent.name.replace("python", "cpython-").replace(".", "")
        lacking = [
            str(file)
            for file in map(packages.joinpath, self._names())
            if not (file.parent / "__pycache__" / f"{file.stem}.{tag}.pyc").exists()
            and file.exists()
        ]
        if lacking:
            python = self._environment.python.resolve()
            capture([python, "-IS", "-m", "compileall", "-qq", "-i", "-"], given="\n".join(lacking))

    def add(self, files: Iterable[str]) -> None:
        """Record files that a run says it imported. A path outside site-packages is ignored."""
        inside = re.compile(rf"{re.escape(str(self._environment.site_packages))}/{_MODULE}")
        known, found = self._names(), {m[1] for m in map(inside.fullmatch, files) if m}
        if new := {name for name in found - known if self._has(name)}:
            write_atomically(self._record, "\n".join(sorted(known | new)).encode())

    def _has(self, name: str) -> bool:
        return os.path.isfile(self._environment.site_packages / name)

    def _names(self) -> set[str]:
        return set(read_text(self._record).split()) if self._record.exists() else set()


def read_record(dist_info: Path) -> list[list[str]]:
    """Return the rows of an installed wheel's RECORD file."""
    with (dist_info / "RECORD").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.reader(file) if row]
