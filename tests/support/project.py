"""A user's folder, and the two commands run in it as real processes."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.support.forked import run_forked

ROOT = Path(__file__).parents[2]
CHECK = "import lib\nlib.check()\n"


def program(name):
    """Where the tests of other programs cannot run, they are skipped, except in CI."""
    found = shutil.which(name)
    if not found and not os.environ.get("STACKMATRIX_TESTS_NEED_ALL"):
        pytest.skip(f"{name} is not installed")
    assert found, f"{name} is not installed"
    return found


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Project:
    def __init__(self, folder, index=None, cache=None, *, fakes=()):
        """`fakes` names what `run` does not start: "uv" (fake_uv.py), "python" (fake_python.py)."""
        assert {"uv", "python"}.issuperset(fakes)
        self.fakes = () if os.environ.get("STACKMATRIX_TESTS_NO_FAKES") else fakes
        self.folder = folder / "project"
        self.folder.mkdir(parents=True)
        self.cache = cache or folder / "cache"
        self.results = self.folder / ".matrix" / "results"
        self.index = index
        self._started = []
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not (index and name.startswith(("PIP_", "UV_", "SSL_", "STACKMATRIX_")))
            and name != "PYTHONDONTWRITEBYTECODE"
        }
        self.env |= {"PYTHONPATH": str(ROOT), "STACKMATRIX_CACHE_DIR": str(self.cache)}
        self.env["COLUMNS"] = "120"
        if index:
            self.env |= {"UV_DEFAULT_INDEX": index.url, "UV_HTTP_RETRIES": "0"}
            self.env |= {"XDG_CONFIG_HOME": str(folder / "config"), "UV_NO_SYSTEM_CONFIG": "1"}
            self.env["SSL_CERT_DIR"] = str(self.folder)  # loopback needs none, and they load slowly

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def repro(self, name="bug", code=CHECK, needs=("lib",), header=""):
        table = ["[tool.stackmatrix]", *header.splitlines()] if header else []
        lines = ["/// script", f"dependencies = {json.dumps(needs)}", *table, "///"]
        text = "".join(f"# {line}\n" for line in lines) + textwrap.dedent(code)
        return self.write(f"repros/{name}.py", text)

    def grid(self, more="", **axes):
        lines = [f"{name} = {json.dumps(versions)}" for name, versions in axes.items()]
        self.write("pyproject.toml", "\n".join(["[tool.stackmatrix.axes]", *lines, more]))

    def command(self, name, *arguments):
        start = f"import sys; from matrix.cli.{name}_command import main; sys.exit(main())"
        return [sys.executable, "-c", start, *map(str, arguments)]

    def start(self, name, *arguments):
        process = subprocess.Popen(
            self.command(name, *arguments),
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def close(self):
        """Kill what a failed test left running, so that it does not fail another test."""
        for process in self._started:
            with process:
                process.kill()

    def run(self, name, *arguments, code=0):
        wheels = (self.index.projects, self.index.files) if "uv" in self.fakes else ()
        words = list(map(str, arguments))
        ended, stdout, stderr = run_forked(name, words, self.folder, self.env, self.fakes, wheels)
        assert code is None or ended == code, stdout + stderr
        assert "Traceback (most" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, ended, stdout, stderr)

    def matrix(self, *arguments, code=0):
        return self.run("matrix", *arguments, code=code)

    def bisect(self, *arguments, code=0):
        return self.run("bisect", *arguments, code=code)

    def answer(self, *arguments, code=0, repro="bug"):
        done = self.bisect("--repro", repro, "--json", *arguments, code=code)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def cells(self, *arguments):
        return json.loads(self.matrix("show", "--json", *arguments).stdout)

    def verdicts(self, *arguments):
        """After `matrix run`, for grids with one cell to a repro."""
        self.matrix("run", "--no-table", *arguments)
        return {cell["repro"]: (cell["verdict"], cell["summary"]) for cell in self.cells()}

    def probed(self):
        """How many locks a repro ran in."""
        return len(list(self.results.glob("observations/*/*")))

    def observations(self, folder=None):
        files = folder.glob("*.json") if folder else self.results.glob("observations/*/*/*.json")
        return [run for f in files for run in json.loads(f.read_text())["record"]["observations"]]


def story(answer):
    """An answer's transitions, in short."""
    return [f"{t['kind']} {t['before']} {t['after']}" for t in answer["transitions"]]


def refusal(done):
    """The one line that bad input gets, after any lines of progress."""
    assert not done.stdout
    (line,) = [x for x in done.stderr.splitlines() if x.startswith(("bisect: ", "matrix: "))]
    return line
