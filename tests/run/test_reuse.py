"""A stored run is reused only if nothing that could change it has changed."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.support.project import story

pytestmark = pytest.mark.fakes("uv", "python")

BROKE = ["broke 2.0 3.0"]


@pytest.mark.fakes("uv")
def test_a_measured_run_does_not_stand_for_a_plain_one(demo):
    project = demo(
        "import demo, os\nassert demo.version < (3,) or 'MALLOC_PERTURB_' not in os.environ"
    )
    project.answer("--measure=memory", "--from=2.0", "--to=3.0", code=1)
    assert story(project.answer("--from=2.0", "--to=3.0")) == BROKE
    assert [cell["verdict"] for cell in sorted(project.cells(), key=lambda c: c["version"])] == [
        "pass",
        "bug",
    ]


@pytest.mark.parametrize(
    "reading",
    [
        "open('{0}/data/limit.txt').read()",
        "open('/' + '{1}/data/limit.txt').read()",
        "open('{0}/data/' + 'limit.txt', 'r+').read()",
        "subprocess.check_output('cat {0}/data/limit.txt', shell=True)",
        "subprocess.check_output(['cat', '{0}/data/limit.txt'])",
        "subprocess.check_output(['cat', os.path.join('{0}/data', 'limit.txt')])",
    ],
    ids=["named", "computed", "for update", "by a shell", "by a child", "in a named folder"],
)
@pytest.mark.fakes("uv")
def test_a_change_to_a_file_that_it_reads_by_absolute_path_runs_it_again(
    one_release, tmp_path, reading
):
    (tmp_path / "data").mkdir()
    one_release.repro(
        code=f"import os, subprocess\nassert int({reading.format(tmp_path, str(tmp_path)[1:])})"
    )
    for content, verdict in (("1", "pass"), ("0", "bug"), ("1", "pass")):
        (tmp_path / "data/limit.txt").write_text(content)
        assert one_release.verdicts()["bug"][0] == verdict
        assert not one_release.cells()[0]["flaky"]
    assert "nothing new to run" in one_release.matrix("run").stderr


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs Linux")
@pytest.mark.parametrize("path", ["'/dev/shm/{}'", "'/dev/shm/' + '{}'"], ids=["named", "computed"])
@pytest.mark.fakes("uv")
def test_a_file_on_the_memory_disk_is_an_input_and_a_device_is_not(one_release, path):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as data:
        reading = f"open({path.format(Path(data.name).name)}).read()"
        one_release.repro(code=f"open('/dev/urandom', 'rb').read(1)\nassert int({reading})")
        for content, verdict in (("1", "pass"), ("0", "bug")):
            Path(data.name).write_text(content)
            assert one_release.verdicts()["bug"][0] == verdict
        assert "nothing new to run" in one_release.matrix("run").stderr


def test_a_change_to_a_file_that_a_passed_variable_names_runs_it_again(one_release, tmp_path):
    one_release.repro(code="import os\nassert os.system('grep -q good $DATA') == 0")
    for content, verdict in (("good", "pass"), ("bad", "bug")):
        (tmp_path / "data.txt").write_text(content)
        one_release.matrix("run", f"--env=DATA={tmp_path}/data.txt")
        assert [cell["verdict"] for cell in one_release.cells()] == [verdict]


def test_a_file_that_it_writes_by_absolute_path_runs_nothing_again(one_release, tmp_path):
    one_release.repro(code=f"import time\nprint(time.time(), file=open('{tmp_path}/out.txt', 'w'))")
    one_release.matrix("run")
    assert "nothing new to run" in one_release.matrix("run").stderr


@pytest.mark.fakes("uv")
def test_another_time_zone_runs_it_again(one_release):
    one_release.repro(code="import time\nassert not time.timezone")
    for zone, verdict in (("UTC0", "pass"), ("EST5", "bug")):
        one_release.env["TZ"] = zone
        assert one_release.verdicts()["bug"][0] == verdict


def test_redaction_changes_no_verdict(demo):
    raising = "import os\ndef f(): raise ValueError(os.environ['DISABLED_PASS'] + ' is needed')"
    project = demo("import demo\ndemo.f()", new=raising)
    passing = "--env=DISABLED_PASS=FuseOps"
    assert story(project.answer(passing)) == BROKE
    assert story(project.answer(passing, "--match=FuseOps")) == BROKE
    assert "broke 2.0 3.0" not in story(project.answer(passing, "--match=FoldOps", code=1))
    assert "FuseOps" not in str(project.observations())


@pytest.mark.parametrize(
    ("header", "verdict"),
    [('fail-if-output = "FuseOps"', "bug"), ('pass-if-output = "FuseOps"', "pass")],
)
def test_a_later_reader_judges_redacted_output_alike(one_release, header, verdict):
    one_release.repro(code="import os\nprint(os.environ['DISABLED_PASS'])", header=header)
    assert one_release.verdicts("--env=DISABLED_PASS=FuseOps")["bug"][0] == verdict
