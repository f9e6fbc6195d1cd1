"""Print the imports that would define some names.

This runs in the environment under test: standard library only, on Python 3.8 and later.
"""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
from typing import Any, Iterator

UNSAFE = {"conftest", "setup", "tests", "test", "this", "abc"}
"""Modules that act when they are imported, or that define every letter."""


def modules_of(package: str) -> Iterator[Any]:
    """Yield a package, and then its public modules."""
    with contextlib.suppress(Exception):
        top = importlib.import_module(package)
        yield top
        for found in pkgutil.iter_modules(getattr(top, "__path__", ())):
            if not found.name.startswith("_") and found.name not in UNSAFE:
                with contextlib.suppress(Exception, SystemExit):
                    yield importlib.import_module(f"{package}.{found.name}")


def main(names: list[str], packages: list[str]) -> None:
    for package in packages:
        for module in modules_of(package):
            public = getattr(module, "__all__", None) or dir(module)
            for name in [name for name in names if name in public]:
                print(f"from {module.__name__} import {name}")
                names.remove(name)
            if module.__name__.rpartition(".")[2] in names:
                print("from {} import {}".format(*module.__name__.rsplit(".", 1)))
                names.remove(module.__name__.rpartition(".")[2])
            if not names:
                return
