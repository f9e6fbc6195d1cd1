import json
import shutil

import pytest

from matrix.intake import script
from matrix.store import Store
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
        assert script.load(old.write("again.py", repro.text)).repro.code == repro.code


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
    next(old.results.glob("resolutions/*/*.json")).write_text('{"format": 2}')
    assert "has format 2, and this version reads up to 1; upgrade" in refusal(
        old.matrix("show", code=2)
    )


def test_merging_takes_only_sound_records(old, tmp_path):
    old.write(".matrix/results/observations/x/y/broken.json", "{")
    old.write(".matrix/results/.git/config", "[core]")
    old.matrix("merge", old.results, "--results", tmp_path / "merged")
    assert old.cells("--results", tmp_path / "merged") == old.cells()
    assert not [p for p in (tmp_path / "merged").rglob("*") if p.name in {"broken.json", ".git"}]
