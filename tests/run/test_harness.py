import ast

from matrix.plumbing import syntax
from matrix.run.recording import HARNESS


def test_the_harness_needs_no_package():
    for path in HARNESS.glob("*.py"):
        for statement in syntax.imports(ast.parse(path.read_text())):
            for name in syntax.imported_names(statement):
                assert syntax.is_standard(name) or name == "pytest", path  # for a pytest file
