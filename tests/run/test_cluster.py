import signal
import socket

import psutil
import pytest

from matrix.core.lock import Lock
from matrix.judge.verdict import Judgement
from matrix.run.cluster.placing import Worker, choose
from matrix.search.history import narrow
from tests.support.cluster import Cluster
from tests.support.index import BEHAVIOURS, wheel
from tests.support.project import CHECK, story, wait_for

SUITE = "import lib\ndef cases(): return [f'case{n}' for n in range(12)]\ndef run(name): name != 'case3' or lib.check()"


@pytest.fixture
def cluster(project, tmp_path):
    made = Cluster(project, tmp_path)
    yield made
    made.close()


def stalling(mark):
    """The first run leaves its process id and its environment there, and then hangs.

    Two workers may start at once, so the file is claimed in one step.
    """
    return (
        "import contextlib, os, sys, time\nwith contextlib.suppress(FileExistsError):\n"
        f"    print(os.getpid(), sys.prefix, file=open({str(mark)!r}, 'x'), flush=True)\n    time.sleep(600)\n{CHECK}"
    )


def cells(project, *arguments):
    return [cell | {"observed": None} for cell in project.cells(*arguments)]


def test_two_workers_give_the_cells_of_a_local_run_though_one_is_killed(
    project, index, cluster, tmp_path
):
    index.history("lib", "po")
    name, data = wheel("lib", "1.2", BEHAVIOURS["p"])
    project.write(f"wheels/{name}", data)
    project.grid(lib=["1.0", "1.1", "1.2"])
    project.repro("slow", stalling(mark := tmp_path / "mark"))
    project.repro("reads", "import lib\nassert open('data.txt').read() == 'sent'")
    project.write("repros/data.txt", "sent")
    project.repro("suite", SUITE, header="suite = true")
    asked = ["run", "--repro=slow", "--repro=reads", "--repro=suite", "--find-links=wheels"]
    workers = {name: cluster.worker(name) for name in ("a", "b")}
    running = project.start("matrix", *asked, cluster.flag)
    wait_for(lambda: mark.exists() and mark.read_text().endswith("\n"))
    (doomed,) = [name for name in workers if str(cluster.cache(name)) in mark.read_text()]
    workers[doomed].kill()
    _, said = running.communicate(timeout=240)
    assert running.returncode == 0, said
    assert not (project.cache / "envs").exists()
    project.matrix(*asked, "--results=local")
    assert cells(project) == cells(project, "--results=local")
    assert len(cells(project)) == 3 * 14


def test_an_interrupt_stops_the_remote_run_and_unfit_workers_are_named(
    project, index, cluster, tmp_path
):
    index.history("lib", "ppb")
    project.repro(code=stalling(mark := tmp_path / "mark"))
    project.write("other/sitecustomize.py", "import platform\nplatform.machine = lambda: 'riscv'")
    cluster.worker("other", PYTHONPATH=f"{project.folder / 'other'}:{project.env['PYTHONPATH']}")
    (tmp_path / "file").touch()
    cluster.worker("broken", STACKMATRIX_CACHE_DIR=str(tmp_path / "file" / "cache"))
    cluster.worker("sound")
    running = project.start("bisect", "--repro=bug", cluster.flag)
    wait_for(lambda: mark.exists() and mark.read_text().endswith("\n"))
    running.send_signal(signal.SIGINT)
    _, said = running.communicate(timeout=60)
    assert running.returncode == 130, said
    wait_for(lambda: not psutil.pid_exists(int(mark.read_text().split()[0])))
    assert "is not used: it has stackmatrix" in said
    assert "-riscv" in said
    assert "cannot run lib" in said
    assert story(project.answer(cluster.flag)) == ["broke 1.1 1.2"]
    assert not (cluster.cache("other") / "envs").exists()


def test_no_scheduler_is_a_fault_of_the_machine(one_release):
    one_release.repro()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = one_release.matrix("run", f"--scheduler=127.0.0.1:{unused.getsockname()[1]}", code=3)
    assert "no Dask scheduler answers" in done.stderr


def test_a_heavy_release_is_downloaded_again_only_for_a_long_backlog():
    lock = Lock(packages={"torch": "2.9.1", "onnx": "1.0"}, python="3.11", platform="any")
    holder = Worker(address="holder", slots=1, releases={("torch", "2.9.1")})
    workers = [Worker(address="new", slots=1), holder]
    assert choose("key", lock, workers, backlog=0)[1] is holder
    holder.took("key", lock)
    assert choose("key", lock, workers, backlog=60) is None
    assert choose("key", lock, workers, backlog=600)[1].address == "new"


def test_a_search_probes_as_many_releases_as_there_are_idle_workers():
    rounds = []

    def probe(positions):
        rounds.append(len(positions))
        return [Judgement(verdict="pass" if n < 37 else "bug") for n in positions]

    assert {36, 37} <= narrow(101, (), probe, lambda: 9).keys()
    assert rounds == [2, 9, 9]


def test_a_worker_gets_the_extra_indexes_and_files_with_one_link(
    project, index, other_index, cluster
):
    other_index.history("lib", "p")
    other_index.login = "me:a-password"
    cluster.worker("one")
    project.env |= {
        "UV_INDEX": f"own={other_index.url}",
        "UV_INDEX_OWN_USERNAME": "me",
        "UV_INDEX_OWN_PASSWORD": "a-password",
    }
    project.grid(lib=["1.0"])
    project.repro(code="import lib\nopen('weights.bin')")
    project.write("repros/weights.bin", "1")
    assert project.verdicts(cluster.flag) == {"bug": ("pass", "")}
    (laid_out,) = cluster.cache("one").glob("shelf/*/weights.bin")
    assert laid_out.stat().st_nlink == 1  # onnx refuses external data with more
