import sys

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    pytest.mark.fakes("uv"),
]


def forked(project):
    """By what each run printed first."""
    return {run["stdout"].split()[-1]: run["forked"] for run in project.observations()}


def test_scripts_share_one_import_and_nothing_else(project, index, tmp_path):
    log = tmp_path / "imports"
    index.add("lib", "1.0", f"print('loaded')\nopen({str(log)!r}, 'a').write('x')\nstate = []")
    project.grid(lib=["1.0"])
    for name in "abcd":
        project.repro(
            name,
            f"""
            import atexit, os, sys, threading, time
            import lib
            assert __name__ == "__main__" and sys.argv == [__file__] and lib.state == []
            assert sys.modules["__main__"].__dict__ is globals()
            assert os.listdir() == ["{name}.py"] and not os.listdir(os.environ["HOME"])
            lib.state.append(1)
            open("left", "w"), open(os.path.expanduser("~/left"), "w")
            atexit.register(print, "{name}")
            threading.Thread(target=lambda: (time.sleep(0.02), print("thread"))).start()
            """,
        )
    assert set(project.verdicts("--jobs", "1").values()) == {("pass", "")}
    assert log.read_text() == "x"
    assert sorted(run["stdout"] for run in project.observations()) == [
        f"loaded\nthread\n{n}\n" for n in "abcd"
    ]


@pytest.mark.parametrize(
    ("harm", "imports"),
    [
        ("pass", 1),  # the exit handler removes them
        ("os.remove(lib.file.name)", 1),
        ("lib.file.write('more'), lib.file.flush()", 3),
        ("os.remove(lib.file.name), open(lib.file.name, 'w').write('text')", 1),
        ("os.remove(lib.file.name), open(lib.file.name, 'w').write('text'), os._exit(0)", 3),
        ("shutil.rmtree(lib.folder.name), os.symlink(OUTSIDE, lib.folder.name), os._exit(0)", 3),
    ],
)
def test_what_the_import_made_is_there_for_every_script(project, index, tmp_path, harm, imports):
    log, outside = tmp_path / "imports", tmp_path / "outside"
    outside.mkdir()
    code = f"""
import os, tempfile
open({str(log)!r}, "a").write("x")
folder = tempfile.TemporaryDirectory()
os.mkdir(folder.name + "/inner")
file = open(folder.name + "/inner/file", "w")
file.write("text"), file.flush()
os.symlink(file.name, folder.name + "/link")
"""
    index.add("lib", "1.0", code)
    project.grid(lib=["1.0"])
    for name in "abc":
        project.repro(
            name,
            f"""
            import lib, os, shutil  # {name}
            OUTSIDE = {str(outside)!r}
            assert open(lib.folder.name + "/link").read() == "text"
            assert os.path.samestat(os.fstat(lib.file.fileno()), os.stat(lib.file.name))
            {harm}
            """,
        )
    assert set(project.verdicts("--jobs", "1").values()) == {("pass", "")}
    assert log.read_text() == "x" * imports
    assert not list(outside.iterdir())


def test_a_script_finds_no_submodule_that_another_imported(project, index):
    index.add("lib", "1.0", files={"lib/extra.py": ""})
    project.grid(lib=["1.0"])
    project.repro("a", "import lib\nimport lib.extra\nlib.extra")
    project.repro("b", "import lib\nlib.extra")
    assert project.verdicts() == {"a": ("pass", ""), "b": ("other", "lib 1.0 has no `lib.extra`")}


def test_a_script_that_prepares_its_imports_or_asks_gets_a_fresh_process(project, index):
    index.add("lib", "1.0", "import os\nmode = os.environ.get('MODE')")
    project.grid(lib=["1.0"])
    project.repro("a", "import lib\nprint('a')")
    project.repro("b", "import lib\nprint('b')")
    project.repro("asks", "import lib\nprint('asks')", header="fork = false")
    project.repro("sets", "import os\nos.environ['MODE'] = 'sets'\nimport lib\nprint(lib.mode)")
    project.matrix("run")
    assert forked(project) == {"a": True, "b": True, "asks": False, "sets": False}


def test_a_parent_with_a_second_thread_is_not_forked(project, index):
    index.add(
        "lib",
        "1.0",
        "import threading, time\nthreading.Thread(target=time.sleep, args=[60], daemon=True).start()",
    )
    project.grid(lib=["1.0"])
    for name in "ab":
        project.repro(name, f"import lib\nprint({name!r})")
    project.matrix("run")
    assert forked(project) == {"a": False, "b": False}


def test_a_crash_that_only_a_fork_shows_is_not_recorded(project, index):
    index.add(
        "lib", "1.0", "import os\npid = os.getpid()\ndef check(): pid == os.getpid() or os.abort()"
    )
    project.grid(lib=["1.0"])
    for name in "ab":
        project.repro(name, f"import lib\nlib.check()  # {name}")
    assert set(project.verdicts().values()) == {("pass", "")}


def test_an_import_that_kills_the_server_is_each_scripts_own_failure(project, index):
    index.add("lib", "1.0", "import os\nos.abort()")
    project.grid(lib=["1.0"])
    for name in "ab":
        project.repro(name, f"import lib  # {name}")
    assert set(project.verdicts().values()) == {("other", "SIGABRT")}


@pytest.mark.fakes()
def test_a_wheel_is_compiled_once_for_all_its_environments(project, index):
    index.history("lib", "ppp")
    index.add("heavy", "1.0", day=1)
    project.grid(lib=["1.0", "1.1", "1.2"])
    project.repro(
        code="import heavy, os\nprint(os.stat(heavy.__cached__).st_ino)", needs=["lib", "heavy"]
    )
    project.matrix("run", "--jobs", "1")
    assert len(project.observations()) == 3
    assert len({run["stdout"] for run in project.observations()}) == 1
