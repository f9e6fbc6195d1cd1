"""`bisect --repro masked_select.py`, against `git bisect run` over `uv run --with`."""

import argparse
import shlex
from datetime import UTC, datetime
from pathlib import Path

from bench.tools import BIN, ROOT, UV, best_of_three, environments, report, timed
from matrix.core.release import preferred
from matrix.core.versions import PYTHON
from matrix.envs.dating import GRACE
from matrix.subjects.script import loading as script

REPRO = ROOT / "repros" / "masked_select.py"

# git bisect takes its ends on trust, so a user runs them first. Here the old end is the bad one.
PLAIN = """
set -e
first=$(git rev-list --max-parents=0 main)
git checkout -q "$first" && ! sh probe.sh
git checkout -q main && sh probe.sh
git bisect start --term-old=broken --term-new=fixed main "$first"
git bisect run sh -c '! sh probe.sh'
git log -1 --format=%s refs/bisect/fixed | grep -qx 0.26.0
git bisect reset
"""


def measure(folder: Path, options: argparse.Namespace) -> None:
    command: list[str | Path] = [BIN / "bisect", "--repro", REPRO]
    if not options.warm:
        timed([*command, "--results=warm-up"], folder)
    new = {"STACKMATRIX_CACHE_DIR": str(folder / "cache")}
    ours = timed(command, folder, new).seconds
    ours_again = best_of_three(command, folder, **new)

    history = _one_commit_per_release(folder / "history")
    timed([UV, "cache", "prune"], folder)  # removes the environments that `uv run` keeps
    plain, plain_again = (timed(["sh", "-c", PLAIN], history).seconds for _ in range(2))
    timed([UV, "cache", "prune"], folder)
    report("new environments", plain, ours, "3")
    report("repeated", plain_again, ours_again, "30")


def _one_commit_per_release(folder: Path) -> Path:
    folder.mkdir()
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    timed([*git, "init", "-b", "main"], folder)
    torch = script.read_script(REPRO).repro.reported["torch"]
    for release in preferred(environments().index.releases("apache-tvm", PYTHON)):
        cutoff = datetime.fromtimestamp((release.uploaded or 0) + GRACE, UTC).isoformat()
        wanted = [
            f"--with={each}"
            for each in (f"apache-tvm=={release.version}", f"torch=={torch}", "numpy")
        ]
        run = [
            UV,
            "run",
            "--no-project",
            f"--python={PYTHON}",
            f"--exclude-newer={cutoff}",
            *wanted,
        ]
        (folder / "probe.sh").write_text(shlex.join([*run, "python", str(REPRO)]))
        timed([*git, "add", "probe.sh"], folder)
        timed([*git, "commit", "-m", release.version], folder)
    return folder
