"""Map a script's imports to the packages that it needs. A package's name is never guessed."""

import ast
from collections.abc import Collection, Container, Iterable, Sequence

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.errors import InputError


def imported(trees: Iterable[ast.Module], *, guarded: bool = True) -> set[str]:
    """Return the imported modules. `guarded` includes imports inside a `try` or an `if`."""
    return {
        name
        for tree in trees
        for statement in syntax.imports(tree, guarded=guarded)
        for name in syntax.imported_names(statement)
    }


def known_packages(trees: Sequence[ast.Module]) -> list[str]:
    """Return the packages that `ecosystem.IMPORTS` gives for the code, top of the stack first."""
    used = imported(trees) | {name for tree in trees for name, _ in names.dotted_uses(tree)}
    return [
        package
        for module, packages in ecosystem.IMPORTS.items()
        if any(f"{n}.".startswith(f"{module}.") for n in used)
        for package in packages
    ]


def unknown_modules(trees: Sequence[ast.Module], local: Container[str]) -> list[str]:
    """Return the required third-party modules that `ecosystem.IMPORTS` does not list."""
    needed = imported(trees, guarded=False)
    known = {n for n in needed if any(f"{n}.".startswith(f"{m}.") for m in ecosystem.IMPORTS)}
    roots = set(map(syntax.root, needed)) - set(map(syntax.root, known))
    return sorted(name for name in roots if not syntax.is_standard(name) and name not in local)


def check_provided(where: str, unknown: Collection[str], others: Collection[str]) -> None:
    """Raise if there are `unknown` imports, and no `others` were named that might provide them.

    Only a run can show whether one of those packages does provide an import.
    """
    if unknown and not others:
        raise InputError(
            f"{where} imports {', '.join(unknown)}, and which package provides that is never "
            "guessed; name it with `bisect --with PACKAGE`, or in a `# /// script` header "
            "(if its absence is the bug, list only the other packages there)"
        )


def in_search_order(
    packages: Sequence[str], given: Sequence[str], pinned: Container[str]
) -> tuple[str, ...]:
    """Return all the packages, with the one to search first.

    A pinned package is not the one that the user is asking about.
    """
    top = [package for package in packages[:1] if package not in ecosystem.HELPERS]
    free = [package for package in given if package not in pinned]
    return tuple(dict.fromkeys([*top, *free, *packages, *given]))
