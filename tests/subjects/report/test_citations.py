"""A release whose changelog or tests cite the report. Each test gives `demo.f` on every release."""

import pytest

from tests.support.project import story
from tests.support.reports import ERROR, PRINT, QUOTE

pytestmark = pytest.mark.fakes("uv", "python")

URL = "https://github.com/some/demo/issues/48"
NOTES = {"CHANGES.rst": "- Sums are right again (#48)."}


@pytest.fixture
def answer(project, index):
    def run(report, *bodies, cited_from, texts=NOTES, url=URL):
        for number, body in enumerate(bodies, start=1):
            index.add("demo", f"{number}.0", f"def f():\n    {body}")
            index.add_sdist("demo", f"{number}.0", texts=texts if number >= cited_from else {})
        project.write("issue.md", f"# A thing\n{url}\n```\npip install demo\n```\n{report}")
        return project.answer(repro="issue.md", code=None)

    return run


def returning(*values):
    return [f"return {value}" for value in values]


@pytest.mark.parametrize("said", ["", "demo 1.0\n", "It gives 3.\n"])
def test_the_change_that_cites_the_report_is_its_fix(answer, said):
    found = answer(said + PRINT, *returning(3, 3, 4), cited_from=3)
    assert story(found) == ["fixed 2.0 3.0"]
    assert any("3.0 is the first to cite this report, in CHANGES.rst" in n for n in found["notes"])


@pytest.mark.parametrize(
    "differences",
    [
        {"cited_from": 2},
        {"cited_from": 4},
        {"texts": {"tests/test_a.py": "@pytest.mark.xfail(reason='#48')"}},
        {"texts": {"vendor/style.css": "color: #48;"}},
        {"texts": {"third_party/eigen/CHANGELOG.md": "* Fix a crash (bug #48)."}},
        {"texts": {"CHANGES.rst": "- See numpy#48 and #481."}},
        {"url": f"Much like {URL}, but another bug."},
        {"url": URL.replace("demo", "other")},
    ],
)
def test_any_other_mention_is_no_evidence(answer, differences):
    found = answer(f"It gives 3.\n{PRINT}", *returning(3, 3, 4), **{"cited_from": 3} | differences)
    assert story(found) == ["changed 2.0 3.0"]


@pytest.mark.parametrize(
    ("first", "later", "kind"),
    [
        (ERROR, "raise KeyError('no such axis')", "fixed"),
        (ERROR, "return {}['axis']", "changed"),
        ("return 3", "raise KeyError('no such axis')", "fixed"),
    ],
)
def test_a_new_error_is_the_cited_fix_only_if_it_is_raised_on_purpose(answer, first, later, kind):
    said = QUOTE if first == ERROR else ""
    assert story(answer(PRINT + said, first, later, cited_from=2)) == [f"{kind} 1.0 2.0"]


def test_an_unquoted_failure_is_the_bug_if_its_end_cites_the_report(answer):
    found = answer(PRINT, ERROR, "pass", "raise KeyError(1)", cited_from=2)
    assert story(found) == ["fixed 1.0 2.0", "changed 2.0 3.0"]


@pytest.mark.parametrize(("cited_from", "said"), [(2, "cannot tell"), (3, "still broken")])
def test_what_a_cited_fix_does_not_change_may_be_the_control(answer, cited_from, said):
    assert said in answer(PRINT + QUOTE, ERROR, ERROR, cited_from=cited_from)["answer"]


def test_a_control_that_fails_everywhere_is_left_out(answer):
    session = (
        "```\n>>> import demo\n>>> demo.f()\n3\n>>> int('x')\n"
        "ValueError: invalid literal for int() with base 10: 'x'\n```"
    )
    found = answer(session, *returning(3, 4), cited_from=2)
    assert story(found) == ["fixed 1.0 2.0"]
    assert "left out `int('x')`, which also stops releases without the bug" in found["notes"]


def test_the_answer_is_the_same_offline(answer, project):
    answer(PRINT, *returning(3, 4), cited_from=2)
    assert story(project.answer("--offline", repro="issue.md")) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize("said", ["", "demo 2.0"])
def test_the_package_is_the_one_that_links_to_the_repository(project, index, said):
    index.add("demo", "1.0", "raise SystemExit('a stranger')")
    for version, body in ("1.0", "pass"), ("2.0", ERROR):
        index.add("python-demo", version, files={"demo.py": f"def f(): {body}"})
    index.add_sdist("python-demo", "2.0", texts={"PKG-INFO": f"Home-page: {URL[:-10]}"})
    project.write("issue.md", f"{URL}\n{said}\n{PRINT}{QUOTE}")
    found = project.answer(repro="issue.md")
    assert (found["package"], story(found)) == ("python-demo", ["broke 1.0 2.0"])
    assert not any("/demo-1.0" in path for path in index.requests)


def test_a_failure_that_stays_is_not_fixed_by_a_citation(answer):
    bodies = [f"print({number}); {ERROR}" for number in range(2)]
    found = answer(f"demo 1.0\n{PRINT}", *bodies, cited_from=2)
    assert not any("first to cite" in note for note in found["notes"])


def test_a_cited_failure_does_not_stand_for_a_wrong_value(answer):
    found = answer(f"The result is wrong.\n{PRINT}", ERROR, "return 4", cited_from=2)
    assert story(found) == ["changed 1.0 2.0"]


@pytest.mark.parametrize(("cited_from", "fixed"), [(3, "fixed 2.0 3.0"), (4, "fixed 1.0 3.0")])
@pytest.mark.parametrize(
    ("said", "first"), [(QUOTE, ERROR), ("demo 1.0 gives 3, not 4.", "return 3")]
)
def test_another_failure_before_the_cited_fix_is_still_the_bug(
    answer, said, first, cited_from, fixed
):
    found = answer(PRINT + said, first, "return {}['axis']", "return 4", cited_from=cited_from)
    assert story(found) == [fixed]


def test_a_cited_error_is_the_fix_though_a_later_release_works(answer):
    found = answer(PRINT + QUOTE, ERROR, "raise KeyError('no such axis')", "pass", cited_from=2)
    assert story(found)[0] == "fixed 1.0 2.0"


def test_the_package_in_the_title_is_searched_though_another_loads_it(project, index):
    index.add(
        "frames",
        "1.0",
        "def f():\n    try: import demo\n    except ImportError: return\n    demo.f()",
    )
    for version, body in ("1.0", "pass"), ("2.0", ERROR):
        index.add("demo", version, f"def f(): {body}")
    index.add_sdist("demo", "2.0", texts={"PKG-INFO": f"Home-page: {URL[:-10]}"})
    script = PRINT.replace("demo", "frames")
    project.write("issue.md", f"# With demo installed it fails\n{URL}\nframes 1.0\n{script}{QUOTE}")
    found = project.answer(repro="issue.md")
    assert (found["package"], story(found)) == ("demo", ["broke 1.0 2.0"])
