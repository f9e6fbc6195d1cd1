"""From a report to its script, with nothing run."""

import json
import re
import textwrap
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matrix.core.utils import syntax
from matrix.envs.freeze import read_freeze
from matrix.errors import InputError
from matrix.subjects.report.packages import Given
from matrix.subjects.report.report import Learned, Report
from matrix.subjects.report.symptoms import output_pattern
from matrix.subjects.script import loading as script
from matrix.subjects.script.header import parse_header, without_header
from matrix.subjects.script.shims import Shims

CODE = "import onnx\n\nif onnx:\n    onnx.check('`')\n\n    onnx.save()\n"
LOG = 'Traceback (most recent call last):\n  File "r.py", line 1\n    import onnx\nValueError: no\n'
GIVEN = Given(shims=Shims(ours=True))


def drafts(text, name="nowhere/issue.md"):
    report = Report(text, Path(name))
    return [report.draft(each, GIVEN, Learned()) for each in report.scripts]


def code(text):
    (draft,) = drafts(text)
    return re.sub(r"\A(\"{3}.*\n\n)?", "", without_header(draft.code))


def header(text):
    return parse_header(drafts(text)[0].code, "")


def indented(text, margin="    "):
    return textwrap.indent(text, margin, lambda line: margin.strip() or line.strip())


def mail(body):
    message = EmailMessage()
    message["Subject"] = "It fails on Tuesdays"
    message.set_content(f"Grüße\n\n{body}", cte="base64")
    return message.as_string()


def notebook(*sources):
    cells = [
        {"cell_type": "code", "source": s.splitlines(True), "metadata": {}, "outputs": []}
        for s in sources
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


@pytest.mark.parametrize(
    "posted",
    [
        f"### Steps\n```python\n{CODE}```\nIt says\n```\n{LOG}```\n```sh\npip install onnx\n```",
        f"```\n{LOG}```\n<details>\n<summary>Code</summary>\n\n~~~\n{CODE}~~~\n</details>",
        f"1. Run\n   ```py\n{indented(CODE, '   ')}   ```\n2. Cry",
        f"From: someone\nSubject: crash\n\nThis fails:\n{indented(CODE)}\nwith\n\n{indented(LOG)}",
        f"They wrote:\n\n{indented(indented(CODE), '> ')}",
        f"It doesn't work:\n{CODE}That's all, and I can't say why.\n\nTriage\n\ncc @someone",
        f"Run this\n\n{CODE}\n{LOG}",
        f"'''python\n{CODE}'''\nand I don't see why\n'''\n{LOG}'''",
        f"Code:\n`{CODE.strip()}`\nThanks",
        f"```{CODE.strip()}```\nThanks",
        f"```\n{CODE}{LOG}```",
        f"```python\n{CODE}\nIt says:\n\n```\n{LOG}```",
        f"```python\n{CODE}\nThat is all there is to it.",
        f"<!-- Like so:\n```python\nimport onnx\nonnx.load('m.onnx')\n```\n-->\n```\n{CODE}```",
        f"```python\n!pip install onnx\n%matplotlib inline\n{CODE}```",
        f"```python\nimport onnx\nprint(onnx.__version__)\n```\n```python\n{CODE}```",
        f"```\n{CODE}```\nOnce more:\n```\n{CODE}```\nIt dies in\n```\nonnx.save()\n```",
        f"```\n{CODE}```\nThe cause:\n```python\nreturn_value = self.convert(inputs[0])\n```",
        f"```sh\n$ python - <<'END'\n{CODE}END\n```",
        f"```\n~ % cat run.py\n{CODE}~ % python run.py\n{LOG}```",
        f'Steps:\n\n1. open a shell\n2. pip install onnx\n3. python -c "\n{CODE}"\n\nThanks',
        f'```sh\npython3 -c "\n{CODE}"\n```',
        "```\n>>> import onnx\n>>> if onnx:\n...     onnx.check('`')\n...     onnx.save()\n```",
        "In [1]: import onnx\n\nIn [2]: if onnx:\n   ...:     onnx.check('`')\n   ...:     onnx.save()\n\nSee?",
        f"First\n```\nimport onnx\n```\nand then\n```\n{CODE.partition(chr(10))[2]}```",
        f"```\n{CODE.partition(chr(10))[2]}```",
        mail(CODE),
        notebook("%pip install onnx\nimport onnx", CODE.partition("\n")[2]),
    ],
)
def test_every_form_gives_the_same_script(posted):
    assert code(posted).split() == CODE.split()
    assert not syntax.error_message(code(posted))


@pytest.mark.parametrize(
    ("posted", "said"),
    [
        ("It crashes.", "no code block holds a script"),
        ("```python\nimport tvm\nx = (\n```", "not valid Python"),
        ("import onnx\nx = 1\ndef f():\nreturn onnx.f(x)\nf()", "not valid Python"),
        ("import onnx\nx = 1\n\nfor a in x:\n    y = 1\n  z = 2\nassert z", "not valid Python"),
        ("```python\nmodel.run(inputs)\n```", "never defines inputs, model"),
        ("```python\nimport rarelib\nrarelib.f()\n```", "imports rarelib, and which package"),
        ("```\nimport onnx\nonnx.load('/home/me/net.onnx')\n```", "needs the model net.onnx"),
        (
            "diff --git a/x.py b/x.py\n--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n import onnx\n+f()",
            "--patch",
        ),
        ('{"cells": 3}', "no notebook"),
        ("```\nimport onnx\n" + "(" * 500 + ")" * 500 + "\n```", "not valid Python"),
        ("```\nimport onnx\nx = " + "1+" * 3000 + "1\n```", "nested too deeply"),
        ("x = f(\n" * 15_000, "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_run_is_refused_with_its_cause(posted, said):
    with pytest.raises(InputError, match=said):
        drafts(posted)


@pytest.mark.parametrize(
    ("quoted", "same", "other"),
    [
        (
            "tvm.error.TVMError: Check failed: size of x (18 vs. 1)",
            "InternalError: Check failed: size of x (3 vs. 2) : ",
            "InternalError: Check failed: size of y (18 vs. 1)",
        ),
        (
            "It raises `ValueError: bad shape` at once.",
            "ValueError: bad shape",
            "TypeError: bad shape",
        ),
        (
            "OSError: cannot open /home/me/a/b.bin for writing now",
            "OSError: cannot open <scratch>/c/d.bin for writing now",
            "OSError: cannot open it",
        ),
        (
            "AssertionError: \nNot equal to tolerance rtol=1e-07",
            "AssertionError: \nNot equal to tolerance rtol=0.001",
            "AssertionError: no",
        ),
        ("KeyError: 3", "KeyError: 3", "KeyError: 'x'"),
        (
            "RuntimeError: [E] : /src/a/b.cc:12 void ns::f(int) the rank must be two",
            "RuntimeError: [E] : /x/b.cc:99 void ns::f(long) the rank must be two",
            "RuntimeError: [E] : /src/a/b.cc:12 void ns::f(int) no",
        ),
        ("Segmentation fault (core dumped)", "SIGSEGV", "SIGABRT"),
    ],
)
def test_the_quoted_error_says_which_failure_is_the_bug(quoted, same, other):
    (pattern,) = header(f"A title\n```\n{CODE}```\n{quoted}\n\n### Expected\nTypeError: not this")[
        "failure"
    ]
    assert re.search(pattern, same, re.MULTILINE) and not re.search(pattern, other, re.MULTILINE)


@pytest.mark.parametrize(
    ("said", "reported"),
    [
        ("- ONNX version (*e.g. 1.13*): 1.16.1", "1.16.1"),
        ("### ONNX Version\n\n1.16.1", "1.16.1"),
        ("[pip3] numpy==2.1.0\n[pip3] onnx==1.16.1\n[pip3] onnxscript==0.5", "1.16.1"),
        ("| onnx | v1.16.1 |", "1.16.1"),
        ("onnx: v1.16.0-beta.1 (main)", "1.16.0b1"),
        ("It worked with onnx 1.15.0. Now I am using onnx 1.16.1.", "1.16.1"),
        ("```\n>>> onnx.__version__\n'1.16.1'\n```", "1.16.1"),
        ("```\n!pip install -q onnx==1.16.1\n```", "1.16.1"),
        ("With onnx 1.15.0 it ran.", None),
        ("As a workaround:\n```\npip install onnx==1.15.0\n```", None),
    ],
)
def test_the_reported_version(said, reported):
    found = header(f"```\n{CODE}```\n{said}")
    assert (found["dependencies"], found["reported"].get("onnx")) == (("onnx",), reported)


@pytest.mark.parametrize(
    ("said", "platform"),
    [
        ("- OS (e.g. Linux Ubuntu 20.04): macOS 14.2", "macos"),
        ("### Platform\n\nWindows", "windows"),
        ("Seen on macOS and on Ubuntu.", None),
        ("The pooling windows overlap.", None),
    ],
)
def test_the_reported_platform(said, platform):
    assert header(f"```\n{CODE}```\n{said}").get("platform") == platform


def test_an_unknown_import_is_resolved_by_the_reports_own_lines():
    found = header(
        "```\nimport numpy, rare_lib\nrare_lib.f()\n```\n```\nPackage Version\nrare-lib 2.0\n```"
    )
    assert (found["package"], found["reported"]) == ("rare-lib", {"rare-lib": "2.0"})
    found = header("```\n!pip install rare dep==1.0\nimport dep, odd\nodd.f()\n```")
    assert (found["package"], found["dependencies"]) == ("rare", ("rare", "dep==1.0"))


def test_a_line_of_code_that_starts_like_a_quotation_is_kept():
    script = "import onnx\nonnx.parse('''<\n  ir_version: 8\n>''')\nassert onnx\n"
    assert script in code(f"```\n{script}```\nValueError: no")


def test_an_export_gets_what_it_needs():
    assert (
        "onnxscript"
        in header("```\nimport torch\ntorch.onnx.export(torch.nn.ReLU())\n```")["dependencies"]
    )


def test_a_transcript_ends_at_its_error_and_skips_a_slip():
    posted = (
        ">>> import onnx\n>>> onx.f()\nNameError: no onx\n>>> onnx.f()\nValueError: x\n>>> onnx.g()"
    )
    assert code(posted) == "import onnx\nonnx.f()\n"


def test_a_shown_value_is_matched_however_numpy_spells_it():
    pattern = output_pattern(["[0.123456789, 2]"])
    assert re.search(pattern, "x\n[np.float32(0.12345), np.int64(2)]\n", re.MULTILINE)
    assert not re.search(pattern, "[0.123456789, 21]\n", re.MULTILINE)


def test_a_workaround_that_goes_on_from_the_script_is_a_script_of_its_own():
    setup, bug, cure = "import onnx\nm = onnx.make()\n", "m.run()\n", "m.run(safe=True)\n"
    text = f"```\n{setup}```\nthen\n```\n{bug}```\nThis works:\n```\n{cure}```"
    assert [each.code for each in Report(text, Path("issue.md")).scripts] == [
        f"{setup}\n{bug}",
        f"{setup}\n{cure}",
    ]


def test_a_stand_in_is_not_given_for_the_name_that_the_report_misses():
    posted = "```\nimport tvm\nfrom tvm import nd as n\nn.array(1)\n```\n"
    assert "shim: tvm.runtime.tensor for tvm.nd.array" in drafts(posted)[0].notes[-1]
    assert not drafts(posted + "AttributeError: module 'tvm' has no attribute 'nd'")[0].files


PARTS = [
    *(
        "```",
        "```python",
        "'''",
        '"' * 3,
        "`",
        "~~~",
        "<!--",
        "-->",
        "",
        "",
        "    ",
        "> ",
        "- ",
        "### Expected",
        "### onnx Version",
    ),
    *(
        ">>> ",
        "... ",
        "In [1]: ",
        "Out[1]: ",
        "$ ",
        "!pip install ",
        "python -c '",
        "cat > a.py <<E",
        "E",
        "%%writefile a.py",
        "%env A=1",
    ),
    *(
        "import onnx",
        "import a",
        "from __future__ import annotations",
        "from tvm import nd",
        "tvm.nd.array(np.x)",
        "def f():",
        "f(",
        ")",
        "x = 1; ",
        "print(x)",
        "# prints 1e-999",
        "@f",
    ),
    *(
        "# /// script",
        "# ///",
        "Traceback (most recent call last):",
        "ValueError: (",
        "UserWarning: [",
        "Save as a.py:",
        "onnx==1.0",
        "onnx 1.2.dev",
        "'m.onnx'",
        "macOS 27",
    ),
    *(
        "Subject: x",
        "Content-Type: multipart/mixed",
        "Content-Transfer-Encoding: base64",
        "diff --git a",
        '{"cells": [',
        "\\",
        "\x00",
        "\x0c",
        "\u2028",
        "é",
    ),
]
LINES = st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=3).map("".join)


@settings(max_examples=600)
@given(
    st.lists(LINES, max_size=14).map("\n".join),
    st.sampled_from(["", "import onnx\n", f"```\n{CODE}```\n"]),
)
def test_any_text_gives_a_script_or_a_refusal(text, start):
    try:
        found = drafts(start + text)
        loaded = [
            script.read_script(Path("nowhere/issue.md"), text=each.code, infer=False)
            for each in found
        ]
    except InputError as error:
        assert str(error).startswith("nowhere/issue.md")
    else:
        assert loaded and not any(syntax.error_message(each.repro.text) for each in loaded)


ROWS = [
    "Package Version",
    "--- ---",
    "a 1.0",
    "a==1",
    "[pip3] ",
    "[conda] ",
    "# Name Version",
    " py_0",
    "[[package]]",
    "[[packages]]",
    'name = "a"',
    'version = "1"',
    "source = {}",
    'marker = "x"',
    "[{",
    "}]",
    "-r ",
    "\\",
    " /x",
]


@given(
    st.lists(st.lists(st.sampled_from(ROWS), max_size=2).map("".join), max_size=7).map("\n".join)
)
def test_any_listing_gives_pins_or_a_refusal(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "listing.txt").write_text(text)
    try:
        assert read_freeze(path, "3.11").packages
    except InputError as error:
        assert str(path.parent) in str(error) or "cannot read" in str(error)


@pytest.mark.parametrize(
    ("said", "module", "package"),
    [
        ("https://github.com/o/left-pad/issues/1", "left_pad", "left-pad"),
        ("https://github.com/o/python-Tidy/issues/1", "tidy", "tidy"),
        ("https://github.com/apache/arrow/issues/1", "pyarrow", "pyarrow"),
        ("https://github.com/o/cattrs/issues/1", "cattr", "cattrs"),
    ],
)
def test_a_package_is_known_by_the_reports_repository(said, module, package):
    text = f"{said}\n\n```python\nimport scipy, {module}\n{module}.f()\n```\n"
    assert header(text)["dependencies"] == (package, "scipy")


def test_a_module_that_may_be_the_reporters_own_is_never_installed():
    code = "```python\nimport tidy, utils\ntidy.f()\n```"
    assert header(f"https://github.com/o/tidy/issues/1\n{code}")["dependencies"] == ("tidy",)
    with pytest.raises(InputError, match=r"imports tidy, utils.*--with"):
        drafts(code)


def test_a_shell_session_may_start_with_any_command():
    posted = '```\ncd work\npython -c "import onnx\nonnx.f()\n"\n# KeyError: 3\n```'
    assert code(posted) == "import onnx\nonnx.f()\n"


def test_a_script_gets_the_arguments_that_it_was_run_with():
    posted = f"```\n$ cat run.py\n{CODE}$ python run.py --fast 'a b'\n```"
    assert code(posted) == f"import sys\nsys.argv[1:] = ['--fast', 'a b']\n{CODE}"


@pytest.mark.parametrize(
    ("posted", "kept"),
    [
        ("import onnx\nonnx.parse('''\n>>> 1 / 0\n''')", ">>> 1 / 0"),
        (
            "In [1]: import onnx\nIn [2]: class T:\n    a = 1\n    b = 2\n   ...: \nIn [3]: T.b",
            "    b = 2",
        ),
    ],
)
def test_prompts_in_a_string_and_pasted_lines_are_code(posted, kept):
    assert kept in code(f"```\n{posted}\n```")


def test_an_unknown_import_that_is_not_used_is_left_out():
    assert "mine" not in code("```\nimport onnx\nfrom mine import helper\nonnx.f()\n```")
    assert "mine" in code("```\nimport onnx\nfrom mine import helper\nhelper()\n```")


@pytest.mark.parametrize(
    ("text", "package"),
    [
        (
            "https://github.com/a/lark/issues/1\nIt passes on lark-parser 0.8:\n```\nimport lark\nlark.f()\n```",
            "lark-parser",
        ),
        ("https://github.com/a/arrow/issues/1\n```\n>>> arrow.get(1)\n```", "arrow"),
        ("https://github.com/a/arrow/issues/1\n```\n>>> pa.array(1)\n```", "pyarrow"),
        (
            "https://github.com/a/isort/issues/1\nOn isort 6.0:\n```\nimport onnx\nonnx.f()\n```",
            "isort",
        ),
    ],
)
def test_the_package_is_the_one_that_the_report_is_about(text, package):
    assert header(text)["package"] == package
