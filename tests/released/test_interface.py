"""What a release offered keeps working. Later ones may add flags, keys and columns."""

import hashlib
import json
import platform
import shutil
import sys

import pytest

from tests.released.scenario import FILLING, RELEASED, flags, play, set_up

pytestmark = pytest.mark.fakes("uv", "python")

each_release = pytest.mark.parametrize("release", sorted(path.name for path in RELEASED.iterdir()))


UNTESTED = {".releases[].inferred: str", ".releases[].verdict: NoneType"}
"""The scenario's few releases are all tested now. A longer history holds these keys, below."""


def golden(release, name):
    return json.loads((RELEASED / release / f"{name}.json").read_text())


@each_release
def test_every_flag_is_taken_as_it_was(release):
    present = flags()
    for name, was in golden(release, "flags").items():
        assert set(was["choices"]) <= set(present[name]["choices"] or was["choices"]), name
        assert present[name] | {"choices": was["choices"]} == was, name


@each_release
def test_every_command_keeps_its_exit_code_and_its_keys(project, release):
    set_up(project)
    for was in golden(release, "commands"):
        now = play(project, was["command"])
        assert now["exit"] == was["exit"], was["command"]
        assert set(now.get("keys", ())) >= set(was.get("keys", ())) - UNTESTED, was["command"]
        columns = was.get("columns", [])
        assert now.get("columns", [])[: len(columns)] == columns


def test_an_untested_release_keeps_its_keys(project, index):
    for patch in range(13):
        index.add("lib", f"1.0.{patch}", "def check(): pass")
    index.add("lib", "1.0.13", "def check(): raise ValueError")
    project.repro()
    untested = project.answer("--good=1.0.0", "--bad=1.0.13")["releases"][1]
    assert untested == {"version": "1.0.1", "verdict": None, "summary": "", "inferred": "pass"}


@each_release
def test_a_released_store_shows_the_same_cells(project, release):
    shutil.copytree(RELEASED / release / "results", project.results)
    expected = golden(release, "cells")
    for was in expected:  # corrected since: a wheel from --find-links passed for the release
        if was["local_builds"] and release == "d6abd7c":
            was |= {"version": "1.2+local", "pins": {"lib": "1.2+local"}}
    pairs = zip(project.cells(), expected, strict=True)
    assert [{key: cell[key] for key in was} for cell, was in pairs] == expected


def digest(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


@pytest.mark.skipif(
    (sys.version_info[:2], sys.platform, platform.machine()) != ((3, 11), "linux", "x86_64"),
    reason="the store was written on Python 3.11 and Linux x86-64",
)
def test_a_store_of_d6abd7c_runs_nothing_again(project, index):
    set_up(project)
    shutil.copytree(RELEASED / "d6abd7c" / "results", project.results)
    here = digest(digest(index.url), [], [], "")  # the index was on another port then
    for path in project.results.glob("resolutions/*/*.json"):
        path.write_text(path.read_text().replace("e94151bdd2d5af824069", here))
    before = project.cells()
    for command in FILLING:
        assert "nothing new to run" in project.run(*command.split()).stderr
    assert project.cells() == before
