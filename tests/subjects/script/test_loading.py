import codecs

import pytest

from matrix.core.utils.files import shipped
from matrix.errors import InputError
from matrix.subjects.script import loading as script

HEADER = '# /// script\n# dependencies = ["Apache_TVM>=0.25", "numpy"]\n#\n# [tool.stackmatrix]\n'
CODE = "import tvm\n\nif tvm:\n    tvm.compile('`')\n"


@pytest.fixture
def load(tmp_path):
    def written(text, name="r.py", given=(), **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return script.read_script(tmp_path / name, given, **options)

    return written


def test_how_a_file_was_saved_changes_nothing(load):
    text = f'{HEADER}# failure = ["x"]\n# ///\n"""Title."""\n{CODE}'
    clean = load(text).repro
    assert (clean.package, clean.title, clean.failure) == ("apache-tvm", "Title.", ("x",))
    for saved in (
        codecs.BOM_UTF8 + text.encode(),
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        text.replace("\n", "\r\n").encode("utf-16"),
    ):
        assert load(saved).repro == clean
    assert load(text, "my bug (1).py").repro.code == clean.code
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(f"{text}# café".encode("cp1252"))


def test_only_code_and_side_files_are_in_the_key(load, tmp_path):
    def key(header, title, code):
        return load(f'{HEADER}{header}# ///\n"""{title}"""\n{code}').repro.code

    assert key("", "One.", CODE) == key("# timeout = 5\n", "Two.\n\nMore.", CODE)
    assert key("", "One.", CODE) != key("", "One.", CODE + "pass")
    keys = set()
    for content in "ab":
        (tmp_path / "model.onnx").write_text(content)
        keys.add(key("", "One.", "open('model.onnx')"))
    assert len(keys) == 2


def test_side_files_are_what_the_script_names(load, tmp_path):
    beside = ["helper.py", "deeper.py", "data/x.npy", "part_1.bin", "r.json", "listed.bin"]
    for name in [*beside, "unrelated.py", ".env", "tvm/__init__.py"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("import deeper" if name == "helper.py" else "")
    code = (
        "import helper, tvm\nuse('data', f'part_{1}.bin', '.json', '.env', '../r.py', '/etc', '*')"
    )
    assert set(load(f'{HEADER}# files = ["li*.bin"]\n# ///\n{code}').files.beside) == set(beside)


@pytest.mark.parametrize("name", ["stem + '.npy'", "'%s.npy' % stem", "'{}.npy'.format(stem)"])
def test_a_side_file_is_found_however_its_name_is_put_together(load, tmp_path, name):
    (tmp_path / "input.npy").touch()
    assert list(load(f"stem = 'input'\nopen({name})").files.beside) == ["input.npy"]


def test_what_else_lies_in_the_folder_is_left_alone(load, tmp_path):
    (tmp_path / "unrelated.py").write_text("import onnx")
    (tmp_path / "private.json").touch()
    loaded = load("import numpy\nprint(name + '.py', f'{name}.py', name + '.json')")
    assert (loaded.files.beside, loaded.repro.dependencies) == ({}, ("numpy",))


def test_a_models_weights_come_along(load, tmp_path):
    for name in ("model.onnx", "model.onnx.data"):
        (tmp_path / name).touch()
    assert "model.onnx.data" in load("import onnx\nonnx.load('model.onnx')").files.beside


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("# failur = []\n# ///", "unknown key 'failur'; did you mean failure?"),
        ('# timeout = "long"\n# ///', "write it like timeout = 300"),
        ("# timeout = -1\n# ///", "timeout cannot be -1"),
        ('# failure = ["("]\n# ///', "is no regular expression"),
        ('# reported = { onnx = "new" }\n# ///', "'new' is no version"),
        ('# package = "tvm"\n# ///', "use apache-tvm"),
        ("# failure = [\n# ///", "not valid TOML"),
        ("# [tool.stackmatrx]\n# ///", "did you mean stackmatrix?"),
        ("# timeout = 1", "the header is not closed"),
        ("# ///\ndef (:", "line 6, is not valid Python"),
    ],
)
def test_a_broken_script_names_its_fault(load, header, said):
    with pytest.raises(InputError) as caught:
        load(f"{HEADER}{header}\n{CODE}")
    assert said in str(caught.value)


def test_a_huge_script_is_refused_unread(load):
    with pytest.raises(InputError, match="over 5 MB"):
        load(b"#" * 6_000_000)


def test_dependencies_come_from_a_fixed_table(load):
    repro = load("import os, numpy, torch\nfrom tvm.relax.frontend.onnx import from_onnx").repro
    assert (repro.package, set(repro.dependencies)) == (
        "apache-tvm",
        {"apache-tvm", "numpy", "torch", "onnx"},
    )
    with pytest.raises(InputError, match=r"imports rarelib, .* --with PACKAGE"):
        load("import torch, rarelib")
    assert "rarelib" in load("import torch, rarelib", given=["rarelib"]).repro.dependencies
    assert load(
        "import onnx\ntry: import rarelib\nexcept ImportError: pass"
    ).repro.dependencies == ("onnx",)


def test_a_pin_takes_the_search_neither_from_the_header_nor_from_the_top_of_the_stack(load):
    pins = {"given": ["apache-tvm"], "pinned": {"apache-tvm"}}
    assert load("import numpy, tvm", **pins).repro.package == "apache-tvm"
    header = "# /// script\n# [tool.stackmatrix]\n# package = 'apache-tvm'\n# ///\n"
    assert load(f"{header}import onnx", **pins).repro.package == "apache-tvm"


@pytest.mark.parametrize(
    ("code", "is_pytest"),
    [
        ("def test_a(): pass", True),
        ("def test_a(): pass\nif __name__ == '__main__': tvm.testing.main()", True),
        ("class A(unittest.TestCase):\n def test_a(self): pass", True),
        ("class TestA:\n def test_a(self): super(TestA, self)", True),
        ("class A(TestCase):\n def test_a(self): pass\nTextTestRunner().run(load(A))", True),
        (
            "class TestA:\n def test_a(s): pass\nassert TextTestRunner().run(TestA()).wasSuccessful()",
            False,
        ),
        ("def test_a(): pass\ntest_a()", False),
        ("app = App()\n@app.route('/')\ndef test(): pass", False),
        ("mark = pytest.mark.slow()\n@mark.with_args(1)\ndef test(): pass", True),
        ("def test_model(model): pass\nif __name__ == '__main__': tvm.compile()", False),
        ("class TestNet(Module):\n def forward(self): pass", False),
    ],
)
def test_tests_that_nothing_calls_make_a_pytest_file(load, code, is_pytest):
    assert ("pytest" in load(f"import tvm\n{code}").repro.dependencies) == is_pytest


def test_the_corpus_is_complete():
    repros = [script.read_script(path).repro for path in script.scripts_in(shipped("repros"))]
    assert len(repros) >= 40
    for repro in repros:
        assert repro.title and (repro.failure or "measure" in repro.details) and repro.tags, (
            repro.name
        )
        assert repro.reported or repro.title.startswith("Control:"), repro.name


def test_the_shipped_suites_name_the_package_that_ships_their_cases():
    suites = [
        script.read_script(path).repro for path in script.scripts_in(shipped("repros") / "suites")
    ]
    assert {suite.name: suite.details["cases_from"] for suite in suites} == {
        "onnx_ops_iree": "onnx",
        "onnx_ops_openvino": "onnx",
        "onnx_ops_ort": "onnx",
        "onnx_ops_tvm": "onnx",
        "torch_ops_tvm": "torch",
    }
