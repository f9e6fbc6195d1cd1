"""`matrix try`."""

import json
import quopri

import pytest

from tests.support.project import refusal

pytestmark = pytest.mark.fakes("uv", "python")


@pytest.fixture
def tried(project, repository):
    """lib 1.0 has the bug; `other` passes as long as size20 is 20."""
    repository.edit("Break it", "size10 = 10\n", "size10 = 11  # a long remark\n")
    repository.release("1.0")
    project.grid(lib=["1.0"])
    project.repro("other", "from lib import sizes\nassert sizes.size20 == 20")

    def run(patch, *flags, code=0):
        project.write("fix.patch", patch if isinstance(patch, bytes) else patch.encode())
        return project.matrix("try", "--patch=fix.patch", *flags, code=code)

    return run


@pytest.fixture
def fix(repository, tried):
    repository.edit("Mend it", "size10 = 11  # a long remark\n", "size10 = 10\n")
    return repository.git("format-patch", "-1", "--stdout")


def names(done):
    found = json.loads(done.stdout)
    return {
        kind: [cell["case"] or cell["repro"] for cell in found[kind]]
        for kind in found
        if found[kind]
    }


@pytest.mark.fakes()
def test_a_fix_is_a_local_build_and_never_stands_for_the_release(project, tried, fix):
    (cell,) = json.loads(tried(fix, "--json").stdout)["fixed"]
    assert (cell["version"], cell["local_builds"], cell["attempts"]) == ("1.0+local", ["lib"], 4)
    assert cell.keys() == project.cells()[0].keys()
    assert [(c["version"], c["verdict"]) for c in project.cells("--repro=bug")] == [("1.0", "bug")]
    assert project.verdicts("--rerun")["bug"][0] == "bug"
    assert tried(fix).stdout.startswith("fix.patch: of 2 cells, it fixes 1 and breaks none\n")


def test_what_it_breaks_fails_the_command_and_native_hunks_are_named(repository, tried, fix):
    repository.edit("Spoil", "size20 = 20", "size20 = 0")
    repository.commit(
        "Native", {"src/core.c": "fast\n", "tests/lib/sizes.py": "x\n", "python/lib/a.json": "1"}
    )
    done = tried(repository.git("format-patch", "-3", "--stdout"), "--json", code=1)
    assert names(done) == {"fixed": ["bug"], "broke": ["other"]}
    assert "takes a build: src/core.c @@ -1 +1 @@" in done.stderr
    assert "Python: python/lib/a.json" in done.stderr and "tests/" not in done.stderr


def test_files_are_added_moved_and_removed(project, repository, tried):
    project.repro("new", "import lib.added, lib.moved")
    repository.git("mv", "python/lib/sizes.py", "python/lib/moved.py")
    repository.commit("Move", {"python/lib/added.py": "x = 1\n", "python/lib/__init__.py": "\n"})
    assert names(tried(repository.git("show"), "--json", code=1)) == {
        "broke": ["other"],
        "changed": ["bug", "new"],
    }


def test_an_empty_file_and_a_copy(project, repository, tried):
    project.repro("new", "import lib.empty, lib.copy")
    copy = (repository.folder / "python/lib/sizes.py").read_text() + "more = 1\n"
    repository.commit("Add", {"python/lib/empty.py": "", "python/lib/copy.py": copy})
    assert names(tried(repository.git("show", "-C", "-C"), "--json")) == {"changed": ["new"]}


def test_a_hunk_never_lands_where_only_part_of_its_context_is(tried, fix):
    assert "does not fit" in refusal(tried(fix.replace(" size7 = 7", " size7 = 0"), code=2))


def test_a_suite_that_no_longer_loads_is_broken(project, repository, tried, fix):
    code = "import lib\ncases = lambda: ['a', 'b']\ndef run(name): name == 'a' or lib.check()"
    project.repro("suites/ops", code, header="suite = true")
    assert names(tried(fix, "--repro=ops", "--json")) == {"fixed": ["b"]}
    repository.edit("Typo", "size0 = 0", "size0 = (")
    done = tried(repository.git("diff", "v1.0"), "--repro=ops", "--json", code=1)
    assert names(done)["broke"] == ["a"]


MAIL = "From: a@example.invalid\nSubject: Mend it\nContent-Transfer-Encoding: quoted-printable\n\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("# a long", "# a \nlong").replace("--- a/", "--- \na/"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: MAIL.encode() + quopri.encodestring(text.encode()),
        lambda text: text.replace("@@ -8,", "@@ -2,"),
        lambda text: text.partition("\n-- \n")[0],
        lambda text: text.replace("\n+", "\n\x1b[32m+"),
        lambda text: text.replace("--- a/python/lib/sizes.py", "--- sizes.py.orig\t2020-01-01"),
    ],
    ids=["wrapped", "powershell", "encoded", "moved", "no last newline", "coloured", "plain diff"],
)
def test_a_patch_as_people_save_it(tried, fix, saved):
    assert names(tried(saved(fix), "--json")) == {"fixed": ["bug"]}


def test_a_patch_that_does_not_apply_is_refused_with_its_hunk(tried, fix):
    done = tried(fix.replace("-size10 = 11", "-size10 = 12"), code=2)
    assert "does not apply to lib 1.0" in refusal(done) and "sizes.py @@ -8,7 +8,7 @@" in refusal(
        done
    )
    assert "\n  -size10 = 12  # a long remark\n" in done.stderr


def test_a_release_that_has_it_already_is_left_out_and_named(repository, tried, fix):
    repository.release("1.1")
    said = tried(fix, "--pin=lib==1.0", "--pin=lib==1.1").stdout
    assert "of 2 cells" in said and "does not apply to lib 1.1, as it has this hunk already" in said


def test_other_refusals(repository, tried, fix):
    assert "holds no diff" in refusal(tried("print(1)\n", code=2))
    assert "cut short" in refusal(tried(fix.partition("+size10")[0], code=2))
    repository.commit("Native", {"src/core.c": "fast\n"})
    assert "native hunks take a build (src/core.c" in refusal(tried(repository.git("show"), code=2))


@pytest.mark.parametrize("command", ["format-patch -2 --stdout", "log -2 -p --reverse --format="])
def test_a_series_that_edits_a_file_and_then_renames_it(project, repository, tried, fix, command):
    repository.git("mv", "python/lib/sizes.py", "python/lib/moved.py")
    repository.edit("Move", "import sizes", "import moved as sizes", "python/lib/__init__.py")
    assert names(tried(repository.git(*command.split()), "--json")) == {"fixed": ["bug"]}


@pytest.mark.fakes("uv")
def test_a_run_that_is_killed_from_outside_breaks_nothing_and_runs_again(repository, tried, fix):
    repository.edit("Die", "size0 = 0", "import os; os.kill(os.getpid(), 9)")
    patch = repository.git("show")
    assert names(tried(patch, "--json", "--repro=other", code=3)) == {"untestable": ["other"]}


@pytest.mark.fakes("uv")
def test_a_run_that_is_killed_once_is_compared_all_the_same(repository, tried, fix, tmp_path):
    once = f"os.path.exists('{tmp_path}/once') or (open('{tmp_path}/once', 'w'), os.kill(os.getpid(), 9))"
    repository.edit("Die", "size0 = 0", f"import os; {once}")
    assert names(tried(repository.git("show"), "--json", "--repro=other", "--no-sandbox")) == {}
