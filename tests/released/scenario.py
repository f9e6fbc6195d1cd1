"""One project, and the commands whose outcome each release pins down for all later ones.

`python -m tests.released.scenario COMMIT`, on a checkout of that release, writes
tests/data/released/COMMIT. What it wrote is never regenerated.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matrix.cli import bisect_command, matrix_command
from tests.support.index import BEHAVIOURS, LoopbackIndex, wheel
from tests.support.project import ROOT, Project

RELEASED = ROOT / "tests" / "data" / "released"

SUITE = """
import lib
cases = lambda: {"add": "Add", "conv": "Conv"}
def run(name):
    yield "import"
    if name == "conv" and lib.version < (1, 2):
        raise NotImplementedError("no conv")
    yield "compare"
"""
EVERY_KEY = """\
package = "lib"
upstream = "https://example.invalid/1"
reported = { lib = "1.1" }
failure = ["bad shape"]
cases = { workaround = ["--safe"] }
timeout = 60
repeat = 1
tags = ["shape"]
platform = "linux"
today = false
fork = true
files = ["limit.txt"]"""

FILLING = ["matrix run", "matrix run --repro ops", "matrix run --repro pair --env MODE=fast"]
"""These fill the store that is kept, and must find nothing to run on it."""
KEPT = [*FILLING, "bisect --repro pair --json", "matrix run --repro bug --find-links dist"]
COMMANDS = [
    *KEPT,
    "bisect --repro bug --json --git .",
    "bisect --repro bug --good 1.0 --bad 1.1 --repeat 2 --timeout 50 --python {python} --json",
    "bisect --repro bug --case workaround --from 1.0 --to 1.2 --all --pre --today --json",
    "bisect --repro prints --fail-if-output WRONG --with lib>=1 --no-fork -j 1 --json",
    "bisect --repro ops --case conv --memory 1GB --disk-budget 1GB --refresh --json",
    "bisect --repro pair --good-env good.txt --bad-env bad.txt --json",
    "bisect --repro bug --match nothing --offline --markdown",
    "bisect --package lib --json -- python repros/bug.py",
    "bisect --repro bug --good 1.1",
    "bisect --repro bug --index-url {index}/absent",
    "bisect --repro bug --index-url {broken} --refresh",
    "matrix run --fail-on-regression --no-table",
    "matrix run --repro ops --sample 1 --pin lib==latest --together --today",
    "matrix run --pin lib",
    "matrix show --json",
    "matrix show --csv",
    "matrix show --all --repro ops",
    "matrix recommend --repro bug",
    "matrix recommend --repro bug --with lib==1.1",
    "matrix recommend --platform elsewhere",
    "matrix site --out public",
    "matrix plan",
    """matrix job '{{"name": "a", "runner": "b", "axes": {{"lib": ["1.0"]}}, "repros": ["bug"]}}'""",
    "matrix triage",
    "matrix merge .matrix/results --results merged --fail-on-regression",
    "matrix merge .matrix/results --results merged --fail-on-regression",
    "matrix cache",
    "matrix cache --prune --disk-budget 1MB",
]
MAPPINGS = {"lock", "pins", "held", "differences", "culprits", "cured_lock", "axes", "latest"}
"""Objects whose keys are package names."""


def set_up(project):
    for minor, letter in enumerate("pbbbp"):
        version = ["1.0", "1.1", "1.1.1", "1.1.2", "1.2"][minor]
        project.index.add("lib", version, BEHAVIOURS[letter], requires=["dep"])
    project.index.add("dep", "1.0", day=1)
    project.index.add("dep", "2.0", day=15)
    project.grid('[tool.stackmatrix.schedule]\nsuites = ["ops"]', lib=["1.0", "1.1", "latest"])
    code = '"""A bad shape."""\nimport sys, lib\nsys.argv[1:] or lib.check()'
    project.repro(code=code, header=EVERY_KEY)
    project.repro("pair", "import dep\nassert dep.version < (2,), 'too new'")
    project.repro("prints", "import lib\nprint('WRONG' if lib.version == (1, 2) else 'ok')")
    project.repro("suites/ops", SUITE, header='suite = true\nunsupported = ["no conv"]')
    project.write("repros/limit.txt", "1")
    project.write("good.txt", "lib==1.0\ndep==1.0")
    project.write("bad.txt", "lib==1.2\ndep==2.0")
    name, data = wheel("lib", "1.2", BEHAVIOURS["b"])
    project.write(f"dist/{name}", data)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    steps = ["init", "commit --allow-empty -m Start", "tag v1.0"]
    for step in [*steps, "commit --allow-empty -m 'Check the shape'", "tag v1.1"]:
        subprocess.run([*git, *shlex.split(step)], cwd=project.folder, capture_output=True)
    project.index.fault = lambda path: 500 if path.startswith("/broken") else None


def play(project, command):
    """The exit code, and the keys of the JSON or the columns of the CSV."""
    url, python = project.index.url, "{}.{}".format(*sys.version_info)
    filled = command.format(index=url, broken=url.replace("simple", "broken"), python=python)
    done = project.run(*shlex.split(filled), code=None)
    outcome = {"command": command, "exit": done.returncode}
    if done.stdout.startswith(("{", "[")):
        return outcome | {"keys": sorted(set(typed_keys(json.loads(done.stdout))))}
    return outcome | ({"columns": done.stdout.split()[0].split(",")} if "--csv" in command else {})


def typed_keys(value, path=""):
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, list):
        for each in value:
            yield from typed_keys(each, f"{path}[]")
    elif isinstance(value, dict):
        for key, each in value.items():
            named = "*" if path.rpartition(".")[2] in MAPPINGS else key
            yield from typed_keys(each, f"{path}.{named}")


def flags(parser=None):
    """Each command's flags: how many values one takes, whether it repeats, and its choices."""
    if parser is None:
        return flags(bisect_command.parser()) | flags(matrix_command.parser())
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                found |= flags(each)
            continue
        for name in action.option_strings or [action.metavar]:
            found[f"{parser.prog} {name}"] = {
                "values": 1 if action.nargs is None else action.nargs,
                "repeats": isinstance(action, argparse._AppendAction),
                "required": action.required,
                "choices": action.choices or [],
            }
    return found


def record(folder):
    def write(name, value):
        (folder / name).write_text(json.dumps(value, indent=1) + "\n")

    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), LoopbackIndex())
        set_up(project)
        outcomes = [play(project, command) for command in KEPT]
        shutil.copytree(project.results, folder / "results")
        write("cells.json", project.cells())
        write("commands.json", outcomes + [play(project, each) for each in COMMANDS[len(KEPT) :]])
        write("flags.json", flags())


if __name__ == "__main__":
    record(RELEASED / sys.argv[1])
