import os
import shutil

from matrix.envs.budget import Disk
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv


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
