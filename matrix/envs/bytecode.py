"""Compile each wheel once, however many environments hold it.

Every `__pycache__` of a wheel is a link to a folder that its environments share. Python fills it
as it imports, and checks each file against its source's size and time, as it always does.
"""

import csv
import posixpath
from collections import Counter
from pathlib import Path

from matrix.core.utils.files import digest, file_digest
from matrix.core.utils.processes import capture, file_lock
from matrix.envs.environment import Environment, Wheel, name_and_version

_USES_WITHOUT_BYTECODE = 3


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


def precompile(environment: Environment) -> None:
    """Compile all bytecode ahead for the sandbox, which cannot write it. No wheel's code runs.

    This takes several times as long as one import without bytecode, and a search runs most releases
    only once. So it waits until an environment has had a few uses.
    """
    used, done = environment.folder / "used", environment.folder / "compiled"
    with used.open("a") as tally:
        if tally.tell() + tally.write("|") <= _USES_WITHOUT_BYTECODE:
            return
    with file_lock(environment.folder / "compiling"):
        if not done.exists():
            options = ["-IS", "-m", "compileall", "-qq", "-j0", "-x", "/tests?/"]
            capture([environment.python.resolve(), *options, environment.site_packages])
            done.touch()


def read_record(dist_info: Path) -> list[list[str]]:
    """Return the rows of an installed wheel's RECORD file."""
    with (dist_info / "RECORD").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.reader(file) if row]
