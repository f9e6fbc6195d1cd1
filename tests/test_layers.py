import ast

from matrix import syntax
from tests.support.project import ROOT

TOP_DOWN = ["cli", "report", "search", "grid", "schedule", "probe", "run", "envs", "intake"]


def depth(part):
    return TOP_DOWN.index(part) if part in TOP_DOWN else len(TOP_DOWN)


def test_imports_run_only_downward_and_the_harness_needs_no_package():
    for path in (ROOT / "matrix").rglob("*.py"):
        own = path.relative_to(ROOT / "matrix").with_suffix("").parts[0]
        for statement in syntax.imports(ast.parse(path.read_text())):
            for name in syntax.imported_names(statement):
                if "harness" in path.parts:  # pytest is imported only for a pytest file
                    assert syntax.is_standard(name) or name == "pytest", path
                elif name.startswith("matrix."):
                    assert depth(name.split(".")[1]) >= depth(own), (path, name)
