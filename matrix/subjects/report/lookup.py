"""Print the imports that would define some names.

This runs in the environment under test: standard library only, on Python 3.8 and later.
"""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
from importlib import metadata
from itertools import chain
from typing import Any, Iterator

UNSAFE = {"conftest", "setup", "tests", "test", "this", "abc"}
"""Modules that act when they are imported, or that define every letter."""
STANDARD = (
    *("pprint", "datetime", "decimal", "fractions", "collections", "dataclasses", "enum", "io"),
    *("functools", "itertools", "copy", "uuid", "abc", "pathlib", "typing"),
)
"""The standard modules in which a name is looked up last."""


def modules_of(package: str, depth: int) -> Iterator[Any]:
    """Yield a package, and then its public modules down to a depth, the outer ones first."""
    names = [package]
    for name in names:
        with contextlib.suppress(Exception, SystemExit):
            module = importlib.import_module(name)
            yield module
            if name.count(".") < depth:
                inner = (each.name for each in pkgutil.iter_modules(module.__path__))
                names += [f"{name}.{x}" for x in inner if x[0] != "_" and x not in UNSAFE]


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
    own = top_level(distribution)
    outer = (modules_of(package, depth=1) for package in (*own, *imported, *STANDARD))
    inner = (modules_of(package, depth=2) for package in own)  # Such as `rdkit.Chem.AllChem`.
    for module in chain(*outer, *inner):
        for name in list(names):
            if line := import_for(name, names[name], module):
                print(line)
                del names[name]
        if not names:
            return
