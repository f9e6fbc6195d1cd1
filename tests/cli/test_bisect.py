import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from packaging.specifiers import SpecifierSet

from tests.support.index import BEHAVIOURS
from tests.support.project import CHECK, refusal, story

pytestmark = pytest.mark.fakes("uv", "python")

WHOLE_HISTORY = """\
bug: broke between lib 1.0 and 1.2; fixed between lib 1.2.9 and 1.3

  1.0             pass        failed 0 of 4 runs
  1.1             untestable  the repro skipped itself
  1.2             bug         failed 4 of 4 runs; ValueError: bad shape
  1.2.1 to 1.2.8  bug         all 8 releases; ValueError: bad shape
  1.2.9           bug         failed 4 of 4 runs; ValueError: bad shape
  1.3             pass        failed 0 of 4 runs

broke between lib 1.0 and 1.2
  failure   ValueError: bad shape
  between   1.1 cannot tell, so the range is wider
  blame     confirmed: no other package changed
  locks     lib 1.0 -> 1.2

fixed between lib 1.2.9 and 1.3
  failure   ValueError: bad shape
  blame     confirmed: lib was fixed in 1.3; no other package changed
  locks     lib 1.2.9 -> 1.3

affected    lib>=1.2,<1.3  (perhaps also 1.1)
passing     lib>=1.0,<1.1 or lib>=1.3
"""


def test_a_whole_history(project, index):
    index.history("lib", "ps")
    for version in ("1.2", *(f"1.2.{patch}" for patch in range(1, 10))):
        index.add("lib", version, "def check(): raise ValueError('bad shape')")
    index.add("lib", "1.3", BEHAVIOURS["p"])
    project.repro(header='reported = { lib = "1.2" }')
    done = project.bisect("--repro", "bug.py", "--good=1.0", "--bad=1.2.9")
    assert "  1.2.4 to 1.2.8  untested" in done.stdout and "not run: 1.2.1, " in done.stdout
    done = project.bisect("--repro", "bug.py")
    assert done.stdout == WHOLE_HISTORY
    assert "lib 1.0 [+/xxxxxxxxxx+] 1.3" in done.stderr
    answer = project.answer()
    assert [r["verdict"] for r in answer["releases"]] == [
        "pass",
        "untestable",
        *["bug"] * 10,
        "pass",
    ]
    assert answer["transitions"][0]["between"] == ["1.1"]


@pytest.mark.parametrize(
    ("history", "header", "code", "line"),
    [
        ("pp", "", 1, "not reproduced in 2 of 2 lib releases (1.0 to 1.1)"),
        ("pp", 'platform = "macos"', 1, "not reproduced on this platform"),
        ("bb", "", 1, "still broken"),
        ("ii", "", 1, "cannot tell: it fails for another reason"),
        ("ss", "", 1, "cannot tell: none of 2"),
        ("pd", "", 1, "changed between lib 1.0 and 1.1 by API drift (lib 1.1 has no `lib.check`)"),
        ("bd", "", 1, "cannot tell whether the bug is gone"),
        ("co", 'failure = ["SIGSEGV"]', 1, "from SIGSEGV in string_at to KeyError"),
        ("ip", "", 1, "the bug itself was not seen"),
        ("bop", 'reported = { lib = "1.0" }', 0, "fixed between lib 1.0 and 1.2"),
        ("bop", "", 0, "fixed between lib 1.1 and 1.2 (KeyError: 'something else')"),
    ],
)
def test_the_first_line_claims_no_more_than_was_seen(project, index, history, header, code, line):
    if "macos" in header and sys.platform == "darwin":
        header = 'platform = "linux"'
    index.history("lib", history)
    project.repro(header=header)
    first = project.bisect("--repro", "bug", code=code).stdout.splitlines()[0]
    assert line in first
    assert code == 0 or "fixed" not in first


def test_a_bug_is_not_still_broken_if_a_newer_release_was_not_tested(project, index):
    index.history("lib", "bbp")
    project.repro()
    headline = project.answer("--to=1.1", code=1)["answer"]
    assert "broken up to 1.1: fails in every run" in headline
    assert headline.endswith("no newer release was tested")


@pytest.mark.parametrize(
    ("upload", "flags", "reason"),
    [
        ({"yanked": True}, [], "yanked"),
        ({"tag": "py3-none-win32"}, [], "no wheel"),
        ({}, ["--with", "lib!=1.1"], "excluded"),
    ],
)
def test_a_release_that_was_passed_over_may_be_the_one(project, index, upload, flags, reason):
    index.add("lib", "1.0", BEHAVIOURS["p"])
    index.add("lib", "1.1", BEHAVIOURS["b"], **upload)
    index.add("lib", "1.2", BEHAVIOURS["b"])
    project.repro()
    answer = project.answer(*flags)
    assert answer["transitions"][0]["passed_over"] == {"1.1": reason}
    assert not SpecifierSet(answer["passing"]).contains("1.1")
    said = project.bisect("--repro", "bug", *flags).stdout
    assert f"1.1 ({reason}) could not be run" in said and "broke in" not in said


@pytest.mark.parametrize(
    "handler",
    [
        "raise RuntimeError('it failed')",
        "sys.exit(f'failed: {error}')",
        "traceback.print_exc(); sys.exit(1)",
    ],
)
def test_drift_that_the_script_catches_and_gives_up_on_is_no_regression(project, index, handler):
    index.history("lib", "pd")
    code = f"import sys, traceback, lib\ntry: lib.check()\nexcept Exception as error:\n {handler}"
    project.repro(code=code)
    assert story(project.answer(code=1)) == ["changed 1.0 1.1"]


def test_a_module_that_a_package_does_not_declare_gets_a_note(project, index):
    index.add("lib", "1.0", BEHAVIOURS["p"])
    index.add("lib", "1.1", "def check(): import optional")
    project.repro()
    assert "optional is not installed" in project.bisect("--repro", "bug").stdout


def test_good_and_bad_take_a_logarithm_of_probes_either_way_round(project, index):
    index.history("lib", "b" * 11 + "p" * 5)
    project.repro()
    assert story(project.answer("--good", "1.15", "--bad", "1.0")) == ["fixed 1.10 1.11"]
    assert project.probed() <= 6


def test_a_heavy_package_is_sampled_only_when_its_ends_agree(project, index):
    index.history("torch", "bbbbbbbp")
    project.repro(code="import torch\ntorch.check()", needs=["torch"])
    assert story(project.answer()) == ["fixed 1.6 1.7"]
    assert project.probed() == 5


@pytest.mark.fakes("uv")
def test_repeats_find_a_flaky_bug_and_show_the_counts(project, index, tmp_path):
    index.history("lib", "pb")
    counter = tmp_path / "counter"
    code = f"import lib\nf = open({str(counter)!r} + str(lib.version), 'a')\nif f.tell() % 2: f.write('x'), lib.check()\nelse: f.write('x')"
    project.repro(code=code)
    assert story(project.answer(code=1)) == []
    said = project.bisect("--repro", "bug", "--repeat", "4").stdout
    assert said.startswith("bug: broke between lib 1.0 and 1.1\n")
    assert "flaky, failed 10 of 20 runs" in said and "by luck" in said
    assert not any(run["forked"] for run in project.observations())


def test_a_report_with_a_side_file_that_only_prints(project, index):
    index.history("lib", "pp")
    project.write("bug report/limit.txt", "1")
    project.write(
        "bug report/my issue.md",
        b"\xef\xbb\xbfLook:\r\n```python\r\nimport lib\r\n"
        b"print('same' if lib.version[1] < int(open('limit.txt').read()) else 'DIFFERENT')\r\n```\r\n",
    )
    flags = ["--with", "lib", "--fail-if-output", "DIFF"]
    assert story(project.answer(*flags, repro="bug report/my issue.md")) == ["broke 1.0 1.1"]
    assert sorted(cell["verdict"] for cell in project.cells()) == ["bug", "pass"]
    comment = project.bisect("--repro=bug report/my issue.md", "--markdown", *flags).stdout
    assert "`limit.txt` beside the repro" in comment


def test_only_what_a_script_prints_is_the_printed_bug(project, index):
    warns = "import warnings\ndef f(): warnings.warn('old', stacklevel=2)"
    for minor, code in enumerate(["def f(): pass", warns, "def f(): [][0]", "def f(): return 1"]):
        index.add("lib", f"1.{minor}", code)
    project.repro(code="import lib\nprint('MISMATCH' if lib.f() else 'ok')")
    answer = project.answer("--fail-if-output", "MISMATCH", "--good", "1.0", "--bad", "1.3")
    assert [release["verdict"] for release in answer["releases"]] == [
        "pass",
        "pass",
        "other",
        "bug",
    ]


def test_a_caught_error_is_not_the_bug_that_the_script_also_catches(project, index):
    index.history("lib", "bop")
    code = "import lib\ntry: lib.check()\nexcept Exception as error: print('FAILED:', error){}"
    project.repro(code=code.format("\nelse: exit(0)\nexit(1)"))
    answer = project.answer("--bad", "1.0", "--good", "1.2")
    assert (story(answer), answer["transitions"][0]["between"]) == (["fixed 1.0 1.2"], ["1.1"])
    said = project.bisect("--repro", "bug").stdout
    assert ">=1.0,<1.1  (exit 1: FAILED: bad shape" in said and "(perhaps also 1.1)" in said

    project.repro(code=code.format(""))
    assert "but prints \"FAILED: 'something else'" in project.bisect("--repro=bug", code=1).stdout
    assert "2 different lines" in project.bisect("--repro=bug", "--fail-if-output=FAILED").stdout
    assert "note" not in project.bisect("--repro=bug", "--fail-if-output=shape").stdout


def test_a_script_that_checks_nothing_is_told_so(one_release):
    one_release.repro(code="import lib\nprint(lib.version)")
    assert "checks nothing" in one_release.bisect("--repro=bug", code=1).stdout


def test_failures_that_begin_alike_are_shown_where_they_differ(project, index):
    for minor, ending in enumerate(["no block", "no loop"]):
        index.add("lib", f"1.{minor}", f"def check(): raise ValueError('so ' * 99 + {ending!r})")
    project.repro()
    said = project.bisect("--repro=bug", code=1).stdout
    assert "  from      ... so so no block\n  to        ... so so no loop\n" in said


def test_advice_clears_no_release_outside_the_search(project, index):
    index.history("lib", "ppbbb")
    project.repro()
    assert project.answer("--good", "1.0", "--bad", "1.3")["passing"] == ">=1.0,<1.2"


def test_a_marker_that_does_not_hold_bounds_nothing_and_a_checkout_shadows_no_wheel(project, index):
    index.history("lib", "pb")
    project.repro(needs=["lib", "lib<1.1; sys_platform == 'win32'"])
    project.write("repros/lib/__init__.py", BEHAVIOURS["p"])
    assert story(project.answer()) == ["broke 1.0 1.1"]


@pytest.mark.fakes()
def test_a_tool_of_another_python_is_refused(project, index):
    index.history("lib", "pb")
    project.write("tool", f"#!{sys.executable}\nimport lib").chmod(0o755)
    assert "another Python" in refusal(project.bisect("--package", "lib", "--", "./tool", code=2))


@pytest.mark.fakes()
def test_a_pytest_file_really_runs_its_tests(project, index, with_pytest):
    index.history("lib", "pb")
    project.repro(code="import lib\ndef test_fine(): pass\ndef test_it():\n    lib.check()")
    answer = project.answer()
    assert story(answer) == ["broke 1.0 1.1"]
    assert answer["transitions"][0]["summary"].startswith("ValueError: bad shape")
    project.repro(code="import pytest\ndef test_it(): pytest.skip()")
    assert project.answer("--to", "1.0", code=1)["releases"][0]["verdict"] == "untestable"


def test_a_release_that_skips_the_failing_test_does_not_pass(project, index, with_pytest):
    index.history("lib", "bbp")
    code = """
    import lib, pytest
    def test_control(): pass
    def test_gpu(): pytest.skip()
    @pytest.mark.skipif(lib.version < (1, 1), reason="too old")
    def test_bug(): lib.check()
    """
    project.repro(code=code)
    answer = project.answer()
    assert story(answer) == ["fixed 1.1 1.2"]
    assert answer["releases"][0]["summary"] == "it skipped test_bug"
    assert {c["version"]: c["verdict"] for c in project.cells()}["1.0"] == "untestable"
    assert "skipped" in refusal(project.bisect("--repro=bug", "--good=1.0", "--bad=1.1", code=2))
    for name, version in (("good", "1.0"), ("bad", "1.1")):
        project.write(name, f"lib=={version}")
    done = project.bisect("--repro=bug", "--good-env=good", "--bad-env=bad", code=2)
    assert "skipped test_bug" in refusal(done)


def test_a_pinned_package_is_not_the_one_to_search(project, index):
    index.history("numpy", "pb")
    index.history("lib", "p")
    project.write("bug.py", "import lib, numpy\nnumpy.check()")
    assert project.answer("--with", "lib==1.0", repro="bug.py")["package"] == "numpy"


@pytest.mark.fakes()
def test_a_command_runs_here_and_is_never_cached(project, index):
    index.history("lib", "pbb")
    project.write("check.py", CHECK)
    command = ["--package", "lib", "--", "python", "check.py"]
    assert "broke between lib 1.0 and 1.1" in project.bisect(*command).stdout
    project.write("check.py", "import lib")
    assert "not reproduced" in project.bisect(*command, code=1).stdout
    assert project.observations() == []
    assert "no-such-program" in refusal(
        project.bisect("--package", "lib", "--", "no-such-program", code=2)
    )


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import lib\nraise RuntimeError('Found no NVIDIA driver for cuda')", "needs a GPU"),
        ("import lib\nopen('weights.bin')", "needs the file weights.bin"),
        ("import lib\nopen(f'part_{1}.bin')", "needs the file part_1.bin"),
        ("import lib\nname = 'net'\nopen(name + '.bin')", "needs the file net.bin"),
        ("import lib, sys\nopen(sys.argv[1])", "needs arguments"),
        (
            "import argparse\np = argparse.ArgumentParser()\np.add_argument('model')\np.parse_args()",
            "needs arguments",
        ),
    ],
)
def test_what_no_release_can_give_is_said_after_the_first_round(project, index, code, said):
    index.history("lib", "pppp")
    project.repro(code=code)
    assert said in refusal(project.bisect("--repro", "bug", code=2))
    assert len(project.observations()) == 4


def test_a_removed_method_is_drift_and_no_missing_package(project, index):
    index.add("lib", "1.0", "def ptp(): pass")
    index.add("lib", "1.1", "def __getattr__(name): raise AttributeError('`ptp` was removed')")
    project.write("bug.py", "import lib\nlib.ptp()")
    assert "by API drift" in project.answer("--with=lib", repro="bug.py", code=1)["answer"]


def test_a_line_that_only_mentions_a_gpu_does_not_need_one(project, index):
    index.history("lib", "pb")
    project.repro(code="import lib\nlib.check() if 'cuda' else None  # cuda.is_available()")
    assert story(project.answer()) == ["broke 1.0 1.1"]


def test_a_repros_text_cannot_break_out_of_the_comment(project, index):
    attack = "```\\n</details><img src=x> @someone | [link](http://x)\\n````\\n# title"
    index.add("lib", "1.0", BEHAVIOURS["p"])
    index.add("lib", "1.1", f"def check(): raise ValueError('{attack}')")
    project.repro(code=f'{CHECK}"""\n```\n<script>\n"""')
    comment = project.bisect("--repro", "bug", "--markdown", "--match", "a b|title").stdout
    html = MarkdownIt("commonmark").enable("table").render(comment)
    assert not any(tag in html for tag in ("<img", "<script", "<a ", "<h1"))
    assert html.count("<details>") == html.count("</details>") == 3
    assert "lib==1.0" in comment and "lib==1.1" in comment and "Python 3." in comment
    assert "bisect --repro repros/bug.py --match 'a b|title'" in comment


def test_bad_input_gets_one_line_with_the_next_step(project, index):
    index.history("lib", "pb")
    project.repro()
    cases = {
        "--repro bugg.py": "no such repro: bugg.py; did you mean bug.py?",
        "--repro bug --package libb": "the index has no package named libb",
        "--repro bug --package tvm": "use apache-tvm",
        "--repro bug --good 0.9": "the index has no lib 0.9; the nearest with a wheel is 1.0",
        "--repro bug --good one": "'one' is no version",
        "--repro bug --from 1.1 --to 1.0": "the range is empty",
        "--repro bug --from 2": "no lib release with a wheel is in that range",
        "--repro bug --good 1.1 --bad 1.0": "--good 1.1 fails",
        "--repro bug --bad 1.0": "--bad 1.0 passes",
        "--repro bug --case fix": "has no case 'fix'",
        "--repro bug --match (": "is no regular expression",
        "--repro bug --repeat 0": "is not a number above 0",
        "--repro bug --with nothing": "the index has no package named nothing",
        "--repro bug --good-env a.txt": "go together",
        "--repro bug --git repros/none": "is no git repository",
        "--repro bug --jsn": "unrecognized arguments: --jsn",
        "": "give either --repro FILE",
    }
    for arguments, said in cases.items():
        assert said in refusal(project.bisect(*arguments.split(), code=2)), arguments


@pytest.mark.fakes()
def test_a_repeated_search_imports_nothing_heavy(project, index):
    index.history("lib", "pb")
    project.repro()
    project.bisect("--repro", "bug")
    for arguments in (["--help"], ["--repro", "bug"]):
        python, *rest = project.command("bisect", *arguments)
        done = subprocess.run(
            [python, "-X", "importtime", *rest],
            cwd=project.folder,
            env=project.env,
            capture_output=True,
            text=True,
            check=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "matrix.errors" in imported
        assert imported.isdisjoint({"pandas", "jinja2", "unearth", "numpy"})


def test_cheap_releases_are_all_run(project, index):
    for version in (f"1.{minor}.{patch}" for minor in range(3) for patch in range(5)):
        index.add("lib", version, BEHAVIOURS["b" if version in {"1.1.2", "1.2.4"} else "p"])
    project.repro()
    answer = project.answer()
    assert (answer["passing"], answer["not_run"]) == (">=1.0.0,<1.2.4,!=1.1.2", [])
