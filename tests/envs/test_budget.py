import os
import shutil
import sys
from pathlib import Path

from matrix.envs.budget import Disk
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv
from tests.support.index import wheel


def test_a_wheel_that_is_evicted_while_the_cache_is_listed_is_skipped(tmp_path, monkeypatch):
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    for name in ("kept", "gone"):
        (tmp_path / f"uv/archive-v0/{name}/{name}-1.0.dist-info").mkdir(parents=True)
    scandir = os.scandir

    def evicting(path):
        if str(path).endswith("/gone"):
            shutil.move(path, tmp_path / "trash")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", evicting)
    assert Disk(tmp_path, Uv(Sources(), tmp_path), 0).downloaded() == {("kept", "1.0")}


def test_a_local_wheel_can_be_installed_again_after_its_eviction(tmp_path, monkeypatch):
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    name, data = wheel("lib", "1.0")
    (tmp_path / name).write_bytes(data)
    uv = Uv(Sources(own_wheels=(str(tmp_path),), uv_config={"no-index": True}), tmp_path)
    for target in ("first", "second"):
        uv.install(Path(sys.executable), ["lib==1.0"], (), f"--target={tmp_path / target}")
        Disk(tmp_path, uv, 0).drop_strays()
    assert (tmp_path / "second/lib").is_dir()
