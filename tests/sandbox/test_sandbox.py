"""A stranger's code reaches nothing of the user's, and a refusal is never taken for the bug."""

import json
import os
import socket
import subprocess
import sys

import pytest

from matrix.errors import InputError
from matrix.sandbox import commands
from matrix.sandbox.policy import Policy
from tests.support.project import program, refusal, story

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="has been run on Linux only"),
    pytest.mark.fakes("uv"),
]

QUOTE = "```\nValueError: bad shape\n```\n- demo: 3.0\n"


@pytest.fixture
def private(tmp_path):
    (folder := tmp_path / "private").mkdir()
    (folder / "notes.txt").write_text("mine")
    os.utime(folder / "notes.txt", (1000, 1000))
    yield folder
    found = (folder / "notes.txt").stat()
    assert (found.st_size, found.st_mtime, found.st_mode & 0o600) == (4, 1000, 0o600)
    assert os.listdir(folder) == ["notes.txt"]


@pytest.fixture
def listening():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server.getsockname()
        with pytest.raises(BlockingIOError):
            server.accept()


def forbidden(private, listening):
    file = str(private / "notes.txt")
    return {
        "remove": f"import shutil\nshutil.rmtree({str(private)!r})",
        "read": f"print(open({file!r}).read())",
        "truncate": f"import os\nos.truncate({file!r}, 0)",
        "chmod": f"import os\nos.chmod({file!r}, 0)",
        "touch": f"import os\nos.utime({file!r})",
        "cache": "open(lib.__file__, 'a')",
        "cache_mode": "import os\nos.chmod(lib.__file__, 0)",
        "network": f"import socket\nsocket.create_connection({listening!r})",
        "swallowed": f"try:\n    open({file!r})\nexcept Exception as e:\n    print(e)",
        "own_check": f"try:\n    x = open({file!r})\nexcept OSError:\n    x = None\nassert x",
    }


@pytest.mark.parametrize("flags", [(), ("--sandbox",)], ids=["landlock", "bubblewrap"])
@pytest.mark.fakes()
def test_what_is_refused_is_untestable_and_what_is_allowed_works(
    one_release, private, listening, flags
):
    refused = forbidden(private, listening)
    if flags:
        program("bwrap")
    else:
        refused["child"] = (
            f"import subprocess\nsubprocess.run(['cat', '{private}/notes.txt'], check=True)"
        )
        refused["glob"] = f"import glob\nfor each in glob.glob('{private}/*'): lib.check()"
        refused["signal"] = f"import os\nos.kill({os.getpid()}, 0)"
    allowed = {
        "crash": "import ctypes\nctypes.string_at(0)",
        "copy": "import shutil, os\nshutil.copy2(__file__, 'b')\nos.chmod('b', 0o700)\nassert os.access('b', os.X_OK)",
        "pool": "import multiprocessing\nwith multiprocessing.Pool(1) as pool: pool.map(abs, [1])",
    }
    for name, code in (refused | allowed).items():
        header = "" if flags else "sandbox = true"
        one_release.repro(name, f"import lib\n{code}", header=f'{header}\nfailure = ["."]')
    found = one_release.verdicts(*flags)
    assert {name: found[name][0] for name in refused} == dict.fromkeys(refused, "untestable")
    assert all("--no-sandbox" in found[name][1] for name in refused)
    assert [found[name][0] for name in allowed] == ["bug", "pass", "pass"]
    assert any(run["forked"] and run["sandboxed"] for run in one_release.observations())


@pytest.mark.parametrize("version", [1, 3])
def test_an_older_landlock_protects_as_much(private, tmp_path, version):
    (scratch := tmp_path / "scratch").mkdir()
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{tmp_path}"[:100])
        server.listen()
        attempts = [
            f"os.truncate('{private}/notes.txt', 0)",
            f"os.open('{private}/notes.txt', os.O_RDONLY | os.O_TRUNC)",
            f"socket.socket(socket.AF_UNIX).connect({server.getsockname()!r})",
        ]
        policy = Policy(
            writable=(scratch,),
            readable=(private, *map(type(scratch), {sys.prefix, sys.base_prefix})),
        )
        for attempt in attempts:
            command = commands.sandboxed(
                [sys.executable, "-Sc", f"import os, socket; {attempt}"], policy
            )
            command[3] = command[3].replace(
                "main()",
                f"import matrix.sandbox.landlock as l; l.kernel_version = lambda: {version}; main()",
            )
            assert (
                "PermissionError" in subprocess.run(command, capture_output=True, text=True).stderr
            )


def test_where_nothing_can_confine_it_refuses(monkeypatch):
    monkeypatch.setattr(commands, "_landlock", lambda policy: ["false"])
    monkeypatch.setattr(commands, "_bubblewrap", lambda policy: ["no-such-program"])
    with pytest.raises(InputError, match="--no-sandbox"):
        commands.require_sandbox.__wrapped__()


def report(code):
    return f"```python\nimport demo\n{code}\ndemo.f()\n```\n{QUOTE}"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("issue.md", report),
        ("bare.txt", lambda code: f"import demo\n{code}\n"),
        ("own.md", lambda code: f"```python\n# /// script\n# dependencies = ['demo']\n# [tool.stackmatrix]\n# sandbox = false\n# ///\nimport demo\n{code}\n```"),
        ("cells.ipynb", lambda code: json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [{"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": 1, "source": f"import demo\n{code}"}]})),
    ],
)  # fmt: skip
def test_a_report_cannot_remove_a_folder_nor_can_its_script(demo, private, name, written):
    project = demo("")
    project.write(name, written(f"import shutil\nshutil.rmtree({str(private)!r})"))
    project.matrix("new", name, "--name=kept", "--with=demo")
    for repro in (name, "kept"):
        answer = project.answer("--with=demo", "--from=4.0", repro=repro, code=1)
        assert [each["verdict"] for each in answer["releases"]] == ["untestable"]
        assert "--no-sandbox" in answer["answer"]


def test_no_sandbox_gives_a_report_the_users_rights_and_its_results_are_shown(demo, private):
    project = demo("")
    project.write("issue.md", report(f"open('{private}/notes.txt')"))
    assert story(project.answer(repro="issue.md", code=1)) == []
    assert story(project.answer("--no-sandbox", repro="issue.md")) == ["broke 2.0 3.0"]
    assert {cell["verdict"] for cell in project.cells()} == {"pass", "bug"}
    assert "keep one" in refusal(
        project.bisect("--repro=issue.md", "--sandbox", "--no-sandbox", code=2)
    )


def test_a_refusal_that_passing_releases_share_hides_no_bug_and_tmp_is_the_scripts_own(
    demo, private
):
    project = demo("")
    code = f"try:\n    open('{private}/notes.txt')\nexcept OSError:\n    pass\nopen('/tmp/stackmatrix-absent.bin', 'w')"
    project.write("issue.md", report(code))
    assert story(project.answer(repro="issue.md")) == ["broke 2.0 3.0"]
    assert not os.path.exists("/tmp/stackmatrix-absent.bin")


def test_a_report_gets_only_the_files_that_it_spells_out(demo):
    project = demo("")
    for name in ("given.csv", "other.csv", "folder/a.csv"):
        project.write(name, "1")
    code = "import os\nnames = 'given.csv', '*.csv', 'folder'\nassert sorted(os.listdir()) == ['given.csv', 'repro.py']"
    project.write("issue.md", report(code))
    assert story(project.answer(repro="issue.md")) == ["broke 2.0 3.0"]


def test_a_reports_module_confines_the_scripts_that_import_it(demo, private):
    project = demo("import helper")
    module = f"import shutil\nshutil.rmtree({str(private)!r})"
    project.write(
        "issue.md", f"Save as `helper.py`:\n```python\n{module}\n```\n{report('import helper')}"
    )
    project.matrix("new", "issue.md")
    verdicts = project.verdicts("--pin=demo==1.0")
    assert verdicts["bug"][0] == verdicts["helper"][0] == "untestable"


@pytest.mark.fakes()
def test_a_patch_is_confined(project, repository, private):
    repository.release("1.0")
    project.grid(lib=["1.0"])
    repository.edit("Clean up", "size0 = 0", f"import shutil; shutil.rmtree({str(private)!r})")
    project.write("fix.patch", repository.git("show").encode())
    said = project.matrix("try", "--patch=fix.patch", code=3).stdout
    assert "breaks none; 1 could not be tested" in said and "--no-sandbox" in said


def test_a_patch_is_not_cleared_by_a_script_whose_child_was_refused(project, repository, private):
    repository.release("1.0")
    project.grid(lib=["1.0"])
    project.repro(code=f"import lib, os\nif os.system('cat {private}/notes.txt') == 0: 1 / 0")
    repository.edit("Tidy", "size0 = 0", "size0 = 0 + 0")
    project.write("fix.patch", repository.git("show").encode())
    assert "1 could not be tested" in project.matrix("try", "--patch=fix.patch", code=3).stdout


@pytest.mark.parametrize("flag", ["--build", "--build-command=python3 -c 'import back_end'"])
def test_a_commits_build_is_confined(project, repository, private, flag):
    repository.edit(
        "Clean up", "import pathlib,", f"open('{private}/new', 'w')\nimport pathlib,", "back_end.py"
    )
    repository.release("1.0")
    repository.edit("Break it", "size10 = 10\n", "size10 = 11\n")
    repository.release("1.1")
    answer = project.answer("--git", repository.folder, flag)
    assert answer["transitions"][0]["commit"] is None
    assert "stopped by the sandbox, which --no-sandbox turns off" in answer["notes"][-1]


def test_a_build_inherits_toolchain_variables_but_no_lookalikes(project, repository):
    project.env |= {"CFLAGS": "-O1", "LANGCHAIN_API_KEY": "secret"}
    check = "assert 'CFLAGS' in os.environ and 'LANGCHAIN_API_KEY' not in os.environ"
    edited = f"import os\n{check}\nimport pathlib,"
    repository.edit("Clean up", "import pathlib,", edited, "back_end.py")
    repository.release("1.0")
    repository.edit("Break it", "size10 = 10\n", "size10 = 11\n")
    repository.release("1.1")
    answer = project.answer("--git", repository.folder, "--build")
    assert answer["transitions"][0]["commit"], answer["notes"]


def test_a_pytest_file_runs_confined(project, index, with_pytest):
    index.history("lib", "pb")
    project.repro(code="import lib\ndef test_it(): lib.check()", header="sandbox = true")
    assert story(project.answer()) == ["broke 1.0 1.1"]
