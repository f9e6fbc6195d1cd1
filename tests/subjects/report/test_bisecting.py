"""From a report as it was posted to its answer. In each, demo breaks from 2.0 to 3.0."""

import json
import subprocess

import pytest

from tests.support.project import refusal, story

pytestmark = pytest.mark.fakes("uv", "python")

BROKE = ["broke 2.0 3.0"]
BUG, CURE = "```python\nimport demo\ndemo.f()\n```\n", "```python\nimport demo\ndemo.g()\n```\n"
QUOTE = "```\nValueError: bad shape\n```\n- demo: 3.0\n"
ONLY_G_IS_MENDED = (
    "def g(): raise KeyError\ndef f(): pass",
    "def g(): pass\ndef f(): raise ValueError('bad shape')",
)


@pytest.fixture
def posted(demo):
    def make(text, *code):
        project = demo("", *code)
        project.write("issue.md", text)
        return project

    return make


@pytest.mark.fakes()
def test_the_evidence_picks_the_bug_and_not_its_workaround(posted):
    project = posted(f"{CURE}or\n{BUG}{QUOTE}", *ONLY_G_IS_MENDED)
    done = project.bisect("--repro=issue.md", "--json")
    answer = json.loads(done.stdout)
    assert story(answer) == BROKE
    assert answer["notes"][0] == (
        "ran lines 7 to 8 of issue.md, out of 2 scripts: it gives the quoted failure on demo 3.0"
    )
    assert all(run["sandboxed"] for run in project.observations())
    assert story(project.answer(repro="issue.md")) == BROKE and project.matrix("show").stderr == ""


def test_without_evidence_it_asks(posted):
    text = f"{CURE}or\n{BUG}```\npip install demo\n```\nThe result is wrong."
    project = posted(text, *ONLY_G_IS_MENDED)
    said = project.bisect("--repro=issue.md", code=2).stderr
    assert "  2. lines 7 to 8, ending in `demo.f()`" in said and "--block N" in said
    assert story(project.answer("--block=2", "--bad=3.0", repro="issue.md")) == BROKE
    assert "holds 2 scripts" in refusal(project.bisect("--repro=issue.md", "--block=3", code=2))


def test_a_script_after_a_broken_one_is_not_taken_for_the_bug(posted):
    project = posted(f"```\nimport demo\ndemo.f(\n```\n{CURE}{QUOTE}", *ONLY_G_IS_MENDED)
    assert "none gives the quoted failure" in project.bisect("--repro=issue.md", code=2).stderr


@pytest.mark.parametrize(
    ("text", "new"),
    [
        (">>> import demo\n>>> demo.f()\n2\n", "def f(): return 2"),
        ("$ python -c 'import demo; print(demo.f())'\n2\n", "def f(): return 2"),
        ("```\nimport demo\nprint(demo.f())\n```\nOutput:\n```\n2\n```", "def f(): return 2"),
        (
            f"It warns.\n{BUG}x.py:2: UserWarning: soon gone",
            "import warnings\ndef f(): warnings.warn('soon gone')",
        ),
        (
            "```\nimport demo\ntry: demo.f()\nexcept Exception as e: print(e)\n```\nIt gives `OSError: this is not at all good`",
            "def f(): raise OSError('this is not at all good')",
        ),
        (
            "```\n$ MODE=fast python -c 'import demo; demo.f()'\nKeyError: 'fast'\n```",
            "import os\ndef f(): {None: 1}[os.getenv('MODE')]",
        ),
    ],
)
def test_what_the_report_shows_is_the_bug(posted, text, new):
    project = posted(f"{text}\n\n- demo: 4.0", "def f(): return 1", new)
    assert story(project.answer(repro="issue.md")) == BROKE


def test_another_value_than_the_expected_one_is_no_fix(posted):
    text = ">>> import demo\n>>> demo.f()\n1\n\ndemo 1.0\n### Expected\n`3`"
    answer = posted(text, "def f(): return 1", "def f(): return 2").answer(repro="issue.md", code=1)
    assert story(answer) == ["changed 2.0 3.0"] and "cannot tell" in answer["answer"]


@pytest.mark.parametrize(
    ("text", "old", "said"),
    [
        (
            "The result is wrong.\n```\nimport demo\nprint(demo.f())\n```",
            "def f(): return 1",
            "its output changes between demo 2.0 and 3.0, from 1 to 2; cannot tell which is right",
        ),
        (
            "The result is wrong.\n```\nimport demo\nprint(demo.f())\n```",
            "def f(): 1 / 0",
            "to a pass; cannot tell whether that is the bug",
        ),
        (
            ">>> import demo\n>>> demo.f()\n7\n",
            "def f(): return 1",
            "cannot tell which is right",
        ),
        (
            "```\nimport demo\ndef main(x): assert demo.f() == 9\n```",
            "def f(): return 1",
            "cannot tell",
        ),
        (
            f"OS: macOS 27\n{BUG}{QUOTE}",
            "def f(): return 1",
            "cannot tell, as it was reported on macOS 27",
        ),
    ],
)
def test_a_run_that_shows_nothing_is_no_pass_and_no_fix(posted, text, old, said):
    project = posted(f"{text}\n\n- demo: 4.0", old, "def f(): return 2")
    assert said in project.answer(repro="issue.md", code=1)["answer"]


def test_new_writes_a_script_that_gives_the_same_answer(posted):
    link = "https://github.com/some/where/issues/7"
    text = f'# A "shape" is refused\n{link}\n\nSave as `in.txt`:\n```\n1 2\n```\n```\nimport demo\ndemo.f(*open("in.txt"))\n```\n{QUOTE}'
    project = posted(
        text, "def f(x): assert x == '1 2\\n'", "def f(x): raise ValueError('bad shape')"
    )
    assert project.matrix("new", "issue.md").stdout.startswith(
        "wrote repros/issue.py\n  and repros/in.txt\n"
    )
    assert (project.folder / "repros/issue.py").read_text().splitlines()[1:12] == [
        '# dependencies = ["demo"]',
        "#",
        "# [tool.stackmatrix]",
        '# package = "demo"',
        f'# upstream = "{link}"',
        '# reported = { demo = "3.0" }',
        r"# failure = ['ValueError:\s.*bad shape']",
        r"# fail-if-output = '^(?!.*[Ww]arn(ing:|[(])).*(ValueError:\s.*bad shape)'",
        "# sandbox = true",
        "# ///",
        r'"""A \"shape\" is refused"""',
    ]
    assert story(project.answer(repro="issue")) == BROKE
    project.write("repros/issue.py", "# edited")
    assert "exists and differs" in refusal(project.matrix("new", "issue.md", code=2))
    assert (project.folder / "repros/issue.py").read_text() == "# edited"


def test_a_report_on_standard_input(posted):
    project = posted("")
    command = project.command("bisect", "--repro", "-")
    done = subprocess.run(
        command,
        input=BUG + QUOTE,
        text=True,
        capture_output=True,
        cwd=project.folder,
        env=project.env,
    )
    assert done.stdout.startswith("report: broke between demo 2.0 and 3.0\n"), done.stderr


def test_stand_ins_apply_where_the_name_is_missing_and_only_to_reports(project, index):
    index.add("numpy", "1.0", day=1)
    old = {"tvm/__init__.py": "from . import nd", "tvm/nd.py": "def array(): pass"}
    index.add("apache-tvm", "1.0", files=old)
    for version, body in (("2.0", "pass"), ("3.0", "1 / 0")):
        index.add(
            "apache-tvm",
            version,
            files={"tvm/__init__.py": "", "tvm/runtime.py": f"def tensor(): {body}"},
        )
    project.write("issue.md", "```\nimport tvm\ntvm.nd.array()\n```")
    project.write("old.py", "import tvm\ntvm.nd.array()")
    answer = project.answer(repro="issue.md")
    assert story(answer) == BROKE
    assert "shim: tvm.runtime.tensor for tvm.nd.array, where that is missing" in answer["notes"]
    assert story(project.answer("--no-shim", repro="issue.md", code=1)) == ["changed 1.0 2.0"]
    assert story(project.answer(repro="old.py", code=1)) == ["changed 1.0 2.0"]
    assert story(project.answer("--shim", repro="old.py")) == BROKE


def test_the_users_own_stand_in(demo):
    project = demo("import demo\ndemo.old()")
    project.write("mine.py", "import demo\ndemo.old = demo.f")
    answer = project.answer("--shim", "mine.py")
    assert story(answer) == BROKE and "mine.py" in answer["notes"][0]


def test_a_dependency_that_stopped_coming_along(project, index):
    index.add("zones", "1.0", day=1)
    index.add("demo", "2.0", requires=["zones"])
    index.add("demo", "3.0")
    project.write(
        "issue.md",
        "```\nimport demo, zones\nprint(zones)\n```\nModuleNotFoundError: No module named 'zones'\n\ndemo 3.0",
    )
    answer = project.answer(repro="issue.md")
    assert story(answer) == BROKE
    assert any("the fix is to add zones" in note for note in answer["notes"])
    assert not any("--with" in note for note in answer["notes"])
    project.write("good.txt", "demo==2.0\nzones==1.0"), project.write("bad.txt", "demo==3.0")
    answer = project.answer("--good-env=good.txt", "--bad-env=bad.txt", repro="issue.md")
    assert (answer["package"], answer["cure"]) == ("zones", "zones==1.0")
    assert "zones came along with demo 2.0, and does not with demo 3.0" in answer["notes"]


def test_a_workaround_is_never_run_for_the_bug_in_silence(posted):
    text = f"```\ndemo.f(my_model)\n```\nA workaround:\n{CURE}- demo: 3.0"
    answer = posted(text, *ONLY_G_IS_MENDED).answer(repro="issue.md", code=1)
    assert "cannot tell" in answer["answer"]
    assert "that code is introduced as working, so it may not be the bug" in answer["notes"]


def test_a_setup_whose_use_cannot_run_is_no_pass(posted):
    project = posted(f"```\nimport demo\nrun = demo.f\n```\n```\nrun(my_model)\n```\n{QUOTE}")
    answer = project.answer(repro="issue.md", code=1)
    assert "cannot tell" in answer["answer"] and "did not run the code at line 6" in answer["notes"]


def test_a_reports_bug_is_looked_for_on_every_release(project, index):
    for patch in range(13):
        index.add("demo", f"1.0.{patch}", f"def f(): assert {patch} != 5")
    project.write("issue.md", f"```\npip install demo\n```\n{BUG}")
    assert story(project.answer(repro="issue.md")) == ["broke 1.0.4 1.0.5", "fixed 1.0.5 1.0.6"]


@pytest.mark.parametrize("code", ["demo.f()", "dm.f()", "f()"])
def test_code_without_imports_uses_the_package_of_its_repository(posted, code):
    link = "https://github.com/owner/demo/issues/1"
    project = posted(
        f"{link}\n```python\n{code}\n```\n```\nValueError: bad shape\n```", *ONLY_G_IS_MENDED
    )
    assert story(project.answer(repro="issue.md")) == BROKE
