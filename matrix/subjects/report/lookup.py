"""Print the imports that would define some names.

This runs in the environment under test: standard library only, on Python 3.8 and later.
"""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
from importlib import metadata
from typing import Any, Iterator

UNSAFE = {"conftest", "setup", "tests", "test", "this", "abc"}
"""Modules that act when they are imported, or that define every letter."""
STANDARD = (
    *("pprint", "datetime", "decimal", "fractions", "collections", "dataclasses", "enum", "io"),
    *("functools", "itertools", "copy", "uuid", "abc", "typing"),
)
"""The standard modules in which a name is looked up last."""


def modules_of(package: str) -> Iterator[Any]:
    """Yield a package, and then its public modules."""
    with contextlib.suppress(Exception):
        top = importlib.import_module(package)
        yield top
        for found in pkgutil.iter_modules(getattr(top, "__path__", ())):
            if not found.name.startswith("_") and found.name not in UNSAFE:
                with contextlib.suppress(Exception, SystemExit):
                    yield importlib.import_module(f"{package}.{found.name}")


def top_level(distribution: str) -> list[str]:
    """Return the names under which a distribution is imported."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        files = (file for file in metadata.files(distribution) or () if file.suffix == ".py")
        names = {file.parts[0].partition(".")[0] for file in files} - UNSAFE
        return sorted(name for name in names if name.isidentifier() and name[0] != "_")
    return []


def import_for(name: str, attributes: list[str], module: Any) -> str:
    """Return the import by which a module would define a name, or an empty string."""
    parent, _, own = module.__name__.rpartition(".")
    if name in (getattr(module, "__all__", None) or dir(module)):
        value = getattr(module, name, None)
        # Another release of the package need not import the same standard names.
        borrowed = (
            getattr(value, "__module__", None) in STANDARD and module.__name__ not in STANDARD
        )
        if not borrowed and all(hasattr(value, each) for each in attributes):
            return f"from {module.__name__} import {name}"
    if parent and name == own:
        return f"from {parent} import {name}"
    is_alias = attributes and all(hasattr(module, each) for each in attributes)
    return f"import {module.__name__} as {name}" if is_alias and abbreviates(name, own) else ""


def abbreviates(short: str, name: str) -> bool:
    """Tell whether a name could be shortened so, as `awkward` is to `ak` or `libcst` to `cst`."""
    letters = iter(name)
    in_order = all(letter in letters for letter in short)
    return in_order and (short[0] == name[0] or (len(short) > 2 and short in name))


def main(names: dict[str, list[str]], distribution: str, imported: list[str]) -> None:
    """`names` maps each undefined name to the attributes that the script reads from it."""
    for package in [*top_level(distribution), *imported, *STANDARD]:
        for module in modules_of(package):
            for name in list(names):
                if line := import_for(name, names[name], module):
                    print(line)
                    del names[name]
            if not names:
                return
