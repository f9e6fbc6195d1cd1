"""From a script's imports to the packages that it needs. A package's name is never guessed."""

import ast
from collections.abc import Collection, Container, Iterable, Sequence

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.errors import InputError


def imported(trees: Iterable[ast.Module], *, guarded: bool = True) -> set[str]:
    return {
        name
        for tree in trees
        for statement in syntax.imports(tree, guarded=guarded)
        for name in syntax.imported_names(statement)
    }


def from_table(trees: Sequence[ast.Module]) -> list[str]:
    """The top of the stack first."""
    used = imported(trees) | {name for tree in trees for name, _ in names.dotted_uses(tree)}
    return [
        package
        for module, packages in ecosystem.IMPORTS.items()
        if any(f"{n}.".startswith(f"{module}.") for n in used)
        for package in packages
    ]


def outside_table(trees: Sequence[ast.Module], local: Container[str]) -> list[str]:
    """The modules that it cannot do without, and that the table does not know."""
    needed = imported(trees, guarded=False)
    known = {n for n in needed if any(f"{n}.".startswith(f"{m}.") for m in ecosystem.IMPORTS)}
    roots = set(map(syntax.root, needed)) - set(map(syntax.root, known))
    return sorted(name for name in roots if not syntax.is_standard(name) and name not in local)


def check_provided(where: str, unknown: Collection[str], others: Collection[str]) -> None:
    """Whether one of the `others` that were named provides an import is known only by running."""
    if unknown and not others:
        raise InputError(
            f"{where} imports {', '.join(unknown)}, and which package provides that is never "
            "guessed; name it with `bisect --with PACKAGE`, or in a `# /// script` header "
            "(if its absence is the bug, list only the other packages there)"
        )


def in_order(
    packages: Sequence[str], given: Sequence[str], pinned: Container[str]
) -> tuple[str, ...]:
    """The one to search comes first. A pinned package is not what the user is asking about."""
    top = [package for package in packages[:1] if package not in ecosystem.HELPERS]
    free = [package for package in given if package not in pinned]
    return tuple(dict.fromkeys([*top, *free, *packages, *given]))
