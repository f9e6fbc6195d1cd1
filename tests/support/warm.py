"""Import what the commands would import, once, in the process that they are forked from."""

import gc
import importlib
import pkgutil

from _pytest.config import default_plugins

import matrix

_IN_THE_ENVIRONMENT = (".harness", ".inside", ".beside", ".pytest_driver")

for name in (
    *(each.name for each in pkgutil.walk_packages(matrix.__path__, "matrix.")),
    *(f"_pytest.{each}" for each in default_plugins),
    *("pytest", "rich.table", "httpcore2", "psutil", "netrc", "concurrent.futures.thread"),
    "tests.support.forked",
):
    if not any(part in name for part in (*_IN_THE_ENVIRONMENT, ".cluster.")):
        importlib.import_module(name)
gc.freeze()  # or each fork's first collection would copy the whole heap
