import pytest

from matrix.subjects.project.project import Project
from matrix.subjects.project.tree import Tree


@pytest.fixture
def read(tmp_path):
    def write(more="", files=None):
        for name, text in {
            "pyproject.toml": f'[project]\nname = "app"\n{more}',
            **(files or {}),
        }.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return Project(f"{tmp_path}[fast]", lambda folder: Tree(folder, tmp_path / "results"))

    return write


def test_what_tools_leave_behind_is_no_source(read):
    left = [
        "build/lib/app.py",
        "env/pyvenv.cfg",
        "env/a.py",
        "results/a.json",
        "app.egg-info/PKG-INFO",
    ]
    project = read(files=dict.fromkeys(["app.py", "build/script.py", *left], ""))
    assert list(project.tree.files) == ["app.py", "build/script.py", "pyproject.toml"]


def test_extras_are_settled_and_the_python_is_left_open(read):
    project = read(
        '[dependency-groups]\nunit = ["mock"]\ndocs = ["sphinx"]\n[tool.uv]\ndefault-groups = ["unit"]'
    )
    lines = [
        "a",
        'b; extra == "fast"',
        'c; extra == "gpu"',
        'd; python_version < "3.9" and extra == "fast"',
    ]
    needs = project.needs(
        {"name": "app", "requires_dist": lines, "provides_extra": ["fast", "gpu"]}, named=True
    )
    assert needs.direct == ("a", "b", 'd; python_version < "3.9" and os_name != ""')
    assert needs.for_tests == ("mock",)


@pytest.mark.parametrize("text", ["3.12", "3.12.1\r\n", "# not 3.9\ncpython@3.12"])
def test_the_python_that_it_asks_for(read, text):
    assert read(files={".python-version": text}).python == "3.12"
