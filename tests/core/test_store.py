import json
import shutil
from dataclasses import replace

import pytest

from matrix.core.lock import Lock, Request
from matrix.core.store.keys import code_key, lock_key, name_key, request_key, settings_key
from matrix.core.store.store import Store
from matrix.subjects.script import loading as script
from tests.support.project import ROOT, refusal

FORMAT_1 = ROOT / "tests" / "data" / "format-1"


@pytest.fixture
def old(project):
    shutil.copytree(FORMAT_1 / "results", project.results)
    return project


def test_a_store_of_format_1_reads_whole(old):
    """Never regenerate these files: every later version must read them."""
    expected = json.loads((FORMAT_1 / "cells.json").read_text())
    cells = old.cells()
    assert len(cells) == len(expected)
    assert [
        {key: cell[key] for key in was} for cell, was in zip(cells, expected, strict=True)
    ] == expected
    old.matrix("site")
    assert (
        "confirmed: lib was fixed in 1.1"
        in (old.folder / "site/public/repros/bug.html").read_text()
    )


def test_the_keys_of_format_1_still_find_their_records(old):
    store = Store(old.results, pytest.fail)
    for resolution in store.all_resolutions():
        assert resolution in store.resolutions(resolution.request)
    for repro in store.repros():
        assert script.read_script(old.write("again.py", repro.text)).repro.code == repro.code


def test_the_digests_of_d6abd7c():
    """Each names a folder of tests/data/released/d6abd7c/results, or stands in a file there."""
    here = {"python": "3.11", "platform": "linux-x86_64"}
    old, new = {"dep": "1.0", "lib": "1.0"}, {"dep": "2.0", "lib": "1.1"}
    dated = Request(dependencies=("lib",), pins={"lib": "1.0"}, **here)
    moved = replace(dated, extra=("lib",), pins={"lib": "1.1"}, mode="moved", start=old, goal=new)
    built = Lock(packages={"lib": "1.2"}, builds={"lib": "e8b7fd1c7f1969e012a6"}, **here)
    assert request_key(dated) == "288e731e945a4ed455b4"
    assert request_key(moved) == "e1839b6c0587458e4138"
    assert lock_key(Lock(packages=old, **here)) == "77f796155a10d63e9de2"
    assert lock_key(built) == "94ea41f2a8b4eef6d7b7"
    assert name_key("bug") == "2932bf4a5d9a5047667c"
    assert settings_key({"MODE": "fast"}, sandbox=False) == "dfc0876dcb5b20f29c96"
    code = "import dep\nassert dep.version < (2,), 'too new'"
    assert code_key(code, {}, suite=False) == "aee4eef50febb4d75e6f"


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b'{"format": 1, "rec',
        b"[]",
        b"\xff\x00",
        b'{"format": 1, "written": 1, "record": {"code": 3}}',
    ],
)
def test_a_damaged_file_is_named_and_skipped(old, damage):
    before = len(old.cells())
    path = next(
        p
        for p in sorted(old.results.glob("observations/*/*/*.json"))
        if b"ValueError" in p.read_bytes()
    )
    path.write_bytes(damage)
    done = old.matrix("show", "--json")
    assert path.name in done.stderr
    assert 0 < len(json.loads(done.stdout)) < before
    assert path.read_bytes() == damage


def test_a_newer_format_is_refused(old):
    next(old.results.glob("resolutions/*/*.json")).write_text('{"format": 4}')
    assert "has format 4, and this version reads up to 3; upgrade" in refusal(
        old.matrix("show", code=2)
    )


def test_merging_takes_only_sound_records(old, tmp_path):
    old.write(".matrix/results/observations/x/y/broken.json", "{")
    old.write(".matrix/results/.git/config", "[core]")
    old.matrix("merge", old.results, "--results", tmp_path / "merged")
    assert old.cells("--results", tmp_path / "merged") == old.cells()
    assert not [p for p in (tmp_path / "merged").rglob("*") if p.name in {"broken.json", ".git"}]
