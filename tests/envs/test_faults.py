"""A fault of the machine is exit 3 with its cause, and stores nothing false."""

import gzip
import random
import shlex
import signal
import subprocess
import time

import pytest

from tests.support.index import BEHAVIOURS
from tests.support.project import program, refusal, story, wait_for

MEGABYTE = 10**6


def bulk(seed, megabytes):
    return {f"bulk{seed}.bin": random.Random(seed).randbytes(megabytes * MEGABYTE)}


@pytest.mark.parametrize(
    ("where", "fault", "cause"),
    [
        ("/simple/lib", 503, "503"),
        ("/simple/lib", "slow", "timed out"),
        ("/simple/dep", 500, "500"),
        ("/simple/dep", 403, "403"),
        ("/files/", 502, "502"),
        ("/files/", "cut", "uv could not"),
    ],
)
@pytest.mark.fakes("python")
def test_a_failing_index_is_no_verdict(project, index, where, fault, cause):
    index.add("lib", "1.0", BEHAVIOURS["p"], requires=["dep"])
    index.add("dep", "1.0", day=1)
    project.repro()
    project.grid(lib=["1.0"])
    index.fault = lambda path: fault if path.startswith(where) else None
    project.env["UV_HTTP_TIMEOUT"] = "1" if fault == "slow" else "30"
    assert cause in refusal(project.matrix("run", code=3))
    assert project.cells() == []
    index.fault = lambda path: None
    project.env["UV_HTTP_TIMEOUT"] = "30"
    assert project.verdicts() == {"bug": ("pass", "")}


@pytest.mark.fakes("python")
def test_one_packages_page_being_down_spoils_no_other_repro(one_release, index):
    index.add("top", "1.0", requires=["dep"])
    index.add("dep", "1.0", day=1)
    one_release.repro("healthy")
    one_release.repro("blocked", "import top", ["top"])
    index.fault = lambda path: 500 if path.startswith("/simple/dep") else None
    assert "500" in refusal(one_release.matrix("run", code=3))
    assert [cell["repro"] for cell in one_release.cells()] == ["healthy"]


@pytest.mark.fakes("python")
def test_a_finished_search_repeats_without_the_index(project, index):
    index.history("lib", "bp")
    project.repro()
    first = project.answer()
    index.requests.clear()
    assert project.answer() == first
    assert index.requests == []
    index.close()
    assert "cannot be reached" in refusal(project.bisect("--repro", "bug", "--refresh", code=3))
    project.repro("second", "import lib\nlib.check() # another script")
    assert story(project.answer("--offline", repro="second")) == ["fixed 1.0 1.1"]
    project.repro("third", needs=["lib", "uncached"])
    assert "--offline" in refusal(project.bisect("--repro", "third", "--offline", code=3))


def test_credentials_and_home_reach_no_result_log_or_page(project, index):
    index.login = "user:s3cr3t-token"
    index.history("lib", "pb")
    home = project.env["HOME"] = str(project.folder.parent)
    url = index.url.replace("//", f"//{index.login}@")
    project.repro(code=f"import lib\nprint(lib.__file__, '{url}', '{home}/data')\nlib.check()")
    said = [project.bisect("--repro", "bug", "--markdown", "--index-url", url)]
    said += [project.matrix("site"), project.matrix("cache")]
    index.fault = lambda path: 500
    said.append(project.bisect("--repro", "bug", "--refresh", "--index-url", url, code=3))
    files = [*project.results.rglob("*.json"), *project.folder.glob("site/**/*.*")]
    read = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    for text in [*(done.stdout + done.stderr for done in said), *map(bytes.decode, read)]:
        assert "s3cr3t" not in text and home not in text


@pytest.mark.fakes("python")
def test_a_large_download_is_announced_first(project, index):
    index.add("lib", "1.0", BEHAVIOURS["p"])
    index.projects["lib"][0]["size"] = 900 * MEGABYTE
    project.repro()
    project.grid(lib=["1.0"])
    assert "downloading 900 MB for lib 1.0" in project.matrix("run").stderr


def on_small_disk(project, megabytes, *commands):
    """Run commands with the cache on a file system of that size."""
    project.cache.mkdir(exist_ok=True)
    mount = [program("bwrap"), "--dev-bind", "/", "/", "--size", str(megabytes * MEGABYTE)]
    line = "; ".join(shlex.join(project.command(*command)) for command in commands)
    command = [*mount, "--tmpfs", project.cache, "sh", "-c", line]
    return subprocess.run(
        command, cwd=project.folder, env=project.env, capture_output=True, text=True
    )


def test_a_search_over_eight_series_fits_a_disk_that_holds_three(project, index):
    for minor in range(8):
        index.add("torch", f"2.{minor}", BEHAVIOURS["pb"[minor > 4]], files=bulk(minor, 3))
    project.repro(code="import torch\ntorch.check()", needs=["torch"])
    done = on_small_disk(project, 11, ("bisect", "--repro", "bug", "--all"))
    assert done.stdout.startswith("bug: broke between torch 2.4 and 2.5\n"), done.stderr


@pytest.mark.parametrize("announced", [True, False])
def test_a_full_disk_is_no_verdict(project, index, announced):
    index.add("lib", "1.0", BEHAVIOURS["p"], files=bulk(0, 4))
    if not announced:
        del index.projects["lib"][0]["size"]
    project.repro()
    project.grid(lib=["1.0"])
    done = on_small_disk(project, 2, ("matrix", "run"))
    assert done.returncode == 3
    assert ("needs about 8.0 MB" if announced else "the disk is full") in refusal(done)
    assert project.cells() == []


def test_a_repro_that_finds_the_disk_full_is_no_verdict_and_spoils_no_other(one_release):
    one_release.repro("healthy")
    one_release.repro("full", "import lib\nwith open('/dev/full', 'w') as f: f.write('x')")
    assert "the disk filled up while full ran" in refusal(one_release.matrix("run", code=3))
    assert [cell["repro"] for cell in one_release.cells()] == ["healthy"]


def held_megabytes(project):
    files = {path.stat().st_ino: path.stat().st_size for path in project.cache.rglob("bulk*.bin")}
    return sum(files.values()) // MEGABYTE


@pytest.mark.fakes("python")
def test_the_budget_evicts_the_least_recently_used_and_the_space_comes_back(project, index):
    for minor in range(3):
        index.add("lib", f"1.{minor}", BEHAVIOURS["p"], files=bulk(minor, 1))
    for number, version in enumerate(["1.0", "1.1", "1.0", "1.2"]):
        project.repro(code=f"import lib  # {number}")
        project.matrix("run", "--pin", f"lib=={version}", "--disk-budget", "3.5MB")
    listed = project.matrix("cache").stdout
    assert "lib 1.0" in listed and "lib 1.2" in listed and "lib 1.1" not in listed
    assert held_megabytes(project) == 2
    assert "removed 2 environments" in project.matrix("cache", "--prune").stdout
    assert held_megabytes(project) == 0
    project.matrix("run", "--pin", "lib==1.1")  # uv fetches it again


def test_a_post_release_may_keep_the_folder_of_the_wheel_that_it_replaces(project, index):
    index.add("lib", "1.0", BEHAVIOURS["p"])
    index.add("lib", "1.0.post0", BEHAVIOURS["p"], folder_version="1.0")
    project.repro(code="import lib")
    assert [each["verdict"] for each in project.answer(code=None)["releases"]] == ["pass", "pass"]


def test_an_environment_in_use_is_not_pruned(one_release, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    one_release.repro(
        code=f"import os, time\nopen({str(started)!r}, 'w')\n"
        f"while not os.path.exists({str(go)!r}): time.sleep(0.02)\nimport lib"
    )
    with one_release.start("matrix", "run") as running:
        wait_for(started.exists)
        said = one_release.matrix("cache", "--prune").stdout
        go.touch()
        running.communicate()
    assert "removed 0 environments" in said and "in use" in said
    assert one_release.cells()[0]["verdict"] == "pass"


@pytest.mark.parametrize("lost", ["receipt.json", "lib/*/site-packages/lib-1.0.dist-info"])
def test_a_half_built_environment_is_built_again(one_release, lost):
    one_release.repro()
    one_release.matrix("run")
    (environment,) = (one_release.cache / "envs").iterdir()
    next(environment.glob(lost)).rename(one_release.folder / "lost")
    next(environment.glob("lib/*/site-packages/lib/__init__.py")).unlink()
    one_release.repro("second", "import lib\nassert lib.version")
    assert one_release.verdicts()["second"] == ("pass", "")


@pytest.mark.slow
def test_kills_at_random_moments_leave_everything_whole(project, index):
    index.history("lib", "ppbbbppp")
    project.repro()
    moments = random.Random(7)
    for ending in [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGKILL] * 2:
        with project.start("bisect", "--repro", "bug") as process:
            process.stderr.readline()  # it has started to search
            time.sleep(moments.uniform(0, 0.6))
            process.send_signal(ending)
            said = process.communicate()[1]
        assert process.returncode in {0, 130, -ending}, said
        assert "Traceback" not in said and "damaged" not in said
    answer = project.answer()
    assert story(answer) == ["broke 1.1 1.2", "fixed 1.4 1.5"]
    assert project.probed() == 8
    assert not any(release["flaky"] for release in answer["releases"])


def test_two_runs_at_once_share_the_work(project, index, tmp_path):
    index.history("lib", "pbp")
    project.grid(lib=["1.0", "1.1", "1.2"])
    log = tmp_path / "log"
    for name in "abc":
        project.repro(
            name, f"import lib\nprint({name!r}, lib.version, file=open({str(log)!r}, 'a'))"
        )
    with project.start("matrix", "run") as one, project.start("matrix", "run") as other:
        assert one.communicate()[0] == other.communicate()[0]
    assert one.returncode == other.returncode == 0
    lines = log.read_text().splitlines()
    assert len(lines) == len(set(lines)) == 9


@pytest.mark.fakes("python")
def test_a_full_cache_is_emptied_further_than_one_install_needs(project, index):
    project.repro(code="import lib")
    for minor, megabytes in enumerate([1, 1, 1, 1, 20, 0]):
        index.add("lib", f"1.{minor}", BEHAVIOURS["p"], files=bulk(minor, megabytes))
        project.matrix("run", f"--pin=lib==1.{minor}", f"--disk-budget={99 if megabytes else 24}MB")
    assert held_megabytes(project) == 21
