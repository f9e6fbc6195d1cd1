"""32 Dask workers on loopback, with repros that sleep in place of computing."""

import argparse
import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from distributed import Client

from bench.tools import BIN, timed, variables

WORKERS, REPROS, SECONDS = 32, 96, 15

# Idle workers that watch themselves at Dask's usual pace fill most of two cores, if 32 share them.
QUIET = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


def measure(folder: Path, options: argparse.Namespace) -> None:
    (folder / "repros").mkdir()
    with _cluster(folder) as address:
        for count, seconds in ((2 * WORKERS, 5), (REPROS, SECONDS)):  # the first makes environments
            for number in range(count):
                code = f"import time\ntime.sleep({seconds})  # {number}\n"
                (folder / "repros" / f"sleep{number}.py").write_text(code)
            taken = timed([BIN / "matrix", "run", f"--scheduler={address}"], folder).seconds
    share = REPROS * SECONDS / WORKERS / taken
    print(f"  {WORKERS} workers: {share:.0%} of linear speed ({taken:.0f} s; target 80%)")


@contextlib.contextmanager
def _cluster(folder: Path) -> Iterator[str]:
    with contextlib.ExitStack() as running:

        def start(*words: str, **more: str) -> None:
            local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            process = subprocess.Popen(
                [BIN / "dask", *words, *local],
                cwd=folder,
                env=variables(**QUIET, **more),
                stderr=subprocess.DEVNULL,
            )
            running.enter_context(process)
            running.callback(process.kill)

        file = folder / "scheduler.json"
        start("scheduler", "--port=0", f"--scheduler-file={file}")
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for number in range(WORKERS):
            cache = str(folder / f"cache-{number}")
            start("worker", address, "--nthreads=1", "--no-nanny", STACKMATRIX_CACHE_DIR=cache)
        with Client(address) as client:
            client.wait_for_workers(WORKERS, timeout=300)
        yield address
