"""The machine is not the release."""

import contextlib
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.index import BEHAVIOURS, wheel
from tests.support.project import program, story


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("value = 2")])
@pytest.mark.parametrize("bulk", [0, 21 * 10**6])
def test_a_damaged_environment_is_mended_before_a_failure_is_believed(project, index, harm, bulk):
    for version in ("1.0", "1.1"):
        index.add("lib", version, files={"lib/helper.py": "value = 1", "bulk": bytes(bulk)})
    project.repro("first", "import lib\nassert False")  # so that it was found sound before
    project.answer(repro="first", code=1)
    (info,) = project.cache.glob("envs/*/lib/*/site-packages/lib-1.1.dist-info")
    harm(info.parent / "lib" / "helper.py")
    project.repro(code="import lib.helper\nassert lib.helper.value == 1")
    done = project.bisect("--repro=bug", code=1)
    assert "not reproduced" in done.stdout and "lib/helper.py had changed" in done.stderr


def test_a_repro_that_edits_its_environment_still_gets_its_verdict(one_release):
    one_release.repro(code="import lib\nopen(lib.__file__, 'a').write('1 / 0')\nraise KeyError")
    one_release.repro("healthy", header="fork = false")
    found = one_release.verdicts("--jobs=1")
    assert (found["bug"][0], found["healthy"][0]) == ("bug", "pass")


def under(project, prefix, *command):
    line = f"{prefix} {shlex.join(project.command(*command))}"
    return subprocess.run(
        ["bash", "-c", line], cwd=project.folder, env=project.env, capture_output=True, text=True
    )


@pytest.mark.parametrize(("handler", "verdict"), [("raise", "untestable"), ("lib.open()", "bug")])
def test_a_failure_under_a_tight_limit_ends_with_the_limit(project, index, handler, verdict):
    index.add("lib", "1.0", "def open(): raise RuntimeError('cannot open')")
    project.repro(
        code=f"import lib, os\ntry: [os.dup(1) for _ in range(400)]\nexcept OSError: {handler}"
    )
    for _ in range(2):
        under(project, "ulimit -n 256;", "matrix", "run")
    assert ([cell["verdict"] for cell in project.cells()], len(project.observations())) == (
        [verdict],
        1,
    )
    assert project.verdicts() == {"bug": ("pass", "")}


@pytest.mark.fakes("uv")
def test_a_lower_memory_cap_reruns_just_what_needed_more(one_release):
    one_release.repro("small")
    one_release.repro("large", "import lib\nheld = b'x' * 300_000_000")
    assert "2 pass" in one_release.matrix("run").stdout
    done = one_release.matrix("run", "--memory=200MB")
    assert "1 new run" in done.stderr and "out of memory" in done.stdout


@pytest.mark.fakes("uv")
def test_a_refused_fork_is_no_bug_and_is_tried_again(one_release, tmp_path):
    busy = tmp_path / "busy"
    busy.touch()
    one_release.repro(
        code=f"import errno, os\nif os.path.exists({str(busy)!r}): raise OSError(errno.EAGAIN, 'fork')"
    )
    assert one_release.verdicts()["bug"][0] == "untestable"
    busy.unlink()
    assert one_release.verdicts() == {"bug": ("pass", "")}


def test_a_failure_on_a_small_scratch_disk_ends_with_that_disk(project, index, tmp_path):
    saves = "def save(): \n import tempfile\n try: tempfile.TemporaryFile().write(bytes(9**8))\n except OSError: return 1"
    index.add("lib", "1.0", saves)
    project.repro(code="import lib\nassert not lib.save()")
    (scratch := tmp_path / "scratch").mkdir()
    small = f"TMPDIR={scratch} {program('bwrap')} --dev-bind / / --size 20000000 --tmpfs {scratch}"
    assert "1 bug" in under(project, small, "matrix", "run").stdout
    assert project.verdicts() == {"bug": ("pass", "")}


@pytest.mark.fakes("python")
def test_two_indexes_share_results_only_for_the_same_files(project, index, other_index):
    index.history("lib", "pb")
    other_index.history("lib", "pp")
    project.repro()
    for _ in range(2):
        assert story(project.answer()) == ["broke 1.0 1.1"]
        assert {cell["verdict"] for cell in project.cells()} == {"pass", "bug"}
        assert story(project.answer("--index-url", other_index.url, code=1)) == []
        assert {cell["verdict"] for cell in project.cells()} == {"pass"}
    assert project.probed() == 3


@pytest.mark.fakes("python")
def test_a_wheel_that_was_replaced_on_its_index_is_another_lock(project, index):
    index.history("lib", "b")
    project.repro()
    assert project.verdicts()["bug"][0] == "bug"
    index.projects.clear()
    index.history("lib", "p")
    assert project.verdicts("--refresh") == {"bug": ("pass", "")}


@pytest.mark.fakes("python")
def test_a_wheel_from_find_links_never_passes_for_the_release(project, index):
    index.add("lib", "1.0", BEHAVIOURS["p"])
    index.add("lib", "2.0", BEHAVIOURS["p"])
    project.write("dist/{}".format(*wheel("lib", "2.0")), wheel("lib", "2.0", BEHAVIOURS["b"])[1])
    project.repro()
    answer = project.answer("--find-links=dist", "--bad=2.0+local")
    assert answer["answer"] == "bug: broke between lib 1.0 and 2.0+local"
    assert (answer["affected"], answer["passing"]) == ("==2.0+local", ">=1.0,<2.0")
    assert answer["transitions"][0]["differences"] == {"lib": ["1.0", "2.0+local"]}
    assert (
        "lib==2.0+local" in project.bisect("--repro=bug", "--find-links=dist", "--markdown").stdout
    )
    assert sorted(cell["version"] for cell in project.cells()) == ["1.0", "2.0+local"]


@pytest.mark.parametrize("where", ["/simple/dep", "/files/dep", "/files/lib"])
@pytest.mark.parametrize("status", [403, 404, 429])
@pytest.mark.fakes("python")
def test_a_refusal_is_not_kept(project, index, where, status):
    index.add("lib", "1.0", BEHAVIOURS["p"], requires=["dep"])
    index.add("dep", "1.0", day=1)
    project.repro()
    index.fault = lambda path: status if path.startswith(where) else None
    project.matrix("run", code=None if status == 404 else 3)
    index.fault = lambda path: None
    assert project.verdicts() == {"bug": ("pass", "")}


@pytest.mark.parametrize("missing", ["lib", "dep"])
@pytest.mark.fakes("python")
def test_a_gap_in_an_index_is_not_kept(project, index, missing):
    index.add("lib", "1.0", tag="py3-none-win32")
    index.add("dep", "1.0", day=1)
    index.add("dep", "2.0", day=2)
    index.add("lib", "1.0", BEHAVIOURS["p"], requires=["dep>=2"])
    project.repro(), project.grid(lib=["1.0"])
    late = index.projects[missing].pop()
    assert project.verdicts()["bug"][0] == "untestable"
    index.projects[missing].append(late)
    assert project.verdicts() == {"bug": ("pass", "")}


def test_room_for_one_environment_is_enough_for_many_jobs(project, index):
    for minor in range(4):
        index.add("lib", f"1.{minor}", BEHAVIOURS["p"], files={f"bulk{minor}": bytes(3 * 10**6)})
    project.grid(lib=["1.0", "1.1", "1.2", "1.3"])
    project.repro()
    project.repro("fresh", "import lib", header="fork = false")
    with project.start("matrix", "run", "-j", "6", "--disk-budget", "4MB") as process:
        try:
            assert "8 pass" in process.communicate(timeout=120)[0]
        finally:
            process.kill()


@pytest.mark.fakes("python")
def test_pruning_deletes_nothing_that_is_the_users(one_release, tmp_path):
    one_release.env["UV_CACHE_DIR"] = str(tmp_path / "uv")
    one_release.repro()
    one_release.matrix("run")
    (one_release.cache / "envs" / "mine").mkdir()
    before = set((tmp_path / "uv").rglob("*"))
    assert "removed 1 environment" in one_release.matrix("cache", "--prune").stdout
    assert set((tmp_path / "uv").rglob("*")) >= before
    assert [path.name for path in (one_release.cache / "envs").iterdir()] == ["mine"]


def test_two_processes_install_side_by_side(project, index):
    index.history("lib", "pp")
    project.repro()
    project.matrix("run", "--pin=lib==1.0", "--pin=lib==1.1")  # so that both are resolved
    project.matrix("cache", "--prune")
    project.repro(code="import lib")
    both, met = threading.Barrier(2), []

    def meet(path):
        if path.endswith(".whl") and not met:
            with contextlib.suppress(threading.BrokenBarrierError):
                met.append(both.wait(25))

    index.fault = meet
    running = [project.start("matrix", "run", f"--pin=lib==1.{minor}") for minor in (0, 1)]
    assert [(each.communicate(), each.returncode)[1] for each in running] == [0, 0]
    assert sorted(met) == [0, 1]
