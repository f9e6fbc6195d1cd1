"""The commands in an unfriendly terminal, and beside one another."""

import subprocess

import pytest

from matrix.core.utils.processes import file_lock

pytestmark = pytest.mark.fakes("uv")


@pytest.mark.parametrize("stderr", [subprocess.DEVNULL, subprocess.STDOUT])
def test_a_reader_that_closes_early_leaves_the_exit_code_true(one_release, stderr):
    one_release.repro(code="import lib\nassert 0")
    command = one_release.command("matrix", "run", "--fail-on-bug")
    with subprocess.Popen(
        command, cwd=one_release.folder, env=one_release.env, stdout=subprocess.PIPE, stderr=stderr
    ) as process:
        process.stdout.close()
    assert process.returncode == 1


def test_a_message_that_the_locale_cannot_show_is_escaped(demo):
    project = demo("import demo\ndemo.f()", new="def f(): raise ValueError('größe → 0')")
    project.env |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    for command in (
        ("bisect", "--repro=bug"),
        ("matrix", "show"),
        ("matrix", "site"),
        ("bisect", "--repro=bug", "--markdown"),
    ):
        with project.start(*command) as process:
            said, errors = process.communicate()
        assert process.returncode == 0, errors
    assert r"gr\xf6\xdfe \u2192 0" in said


def test_a_wait_for_another_commands_measurement_is_explained(one_release):
    one_release.repro()
    with file_lock(one_release.cache / "locks" / "machine"):
        process = one_release.start("matrix", "run")
        assert any("another stackmatrix process measures" in line for line in process.stderr)
    process.communicate()
    assert process.returncode == 0


def test_the_summary_says_what_the_suites_show(project, index):
    index.history("lib", "pb")
    project.grid(lib=["1.0", "1.1"])
    code = "import lib\ncases = lambda: ['a', 'b', 'c']\ndef run(name): name != 'a' or lib.check()"
    project.repro("suites/ops", code, header="suite = true")
    project.matrix("run", "--repro=ops")
    assert project.matrix("summary").stdout.splitlines()[:2] == [
        "Suites on the newest release tested",
        "  ops on lib 1.1: 2 of 3 cases work, 1 error, 1 newly broken",
    ]
