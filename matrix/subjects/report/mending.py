"""Find what a report's script lacks in order to run: imports, packages, or another Python."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from matrix.core import ecosystem
from matrix.core.repro import Repro
from matrix.core.utils import syntax
from matrix.core.utils.files import read_text
from matrix.core.versions import PYTHON, version_key
from matrix.envs.index import Index, UnknownPackageError
from matrix.judge.chains import raised_by_script
from matrix.subjects.report.survey import Behaviour
from matrix.subjects.script.header import written_header
from matrix.subjects.script.imports import imported

_PYTHONS = tuple(f"3.{minor}" for minor in range(15, 7, -1))


def lookup_script(repro: Repro, names: Iterable[str]) -> str:
    """Return a script that prints an import for each name that the repro's packages define."""
    own = [m for m, packages in ecosystem.IMPORTS.items() if packages[0] == repro.package]
    used = sorted(m for m in imported([syntax.parse(repro.text)]) if not syntax.is_standard(m))
    modules = [*(own[:1] or [repro.package.replace("-", "_")]), *map(syntax.root, used)]
    attributes = {
        name: re.findall(rf"(?<![\w.]){name}\.(\w+)", repro.text) for name in sorted(names)
    }
    call = f"main({json.dumps(attributes)}, {json.dumps(list(dict.fromkeys(modules)))})\n"
    header = written_header({"dependencies": list(repro.dependencies), "sandbox": True})
    return f"{header}{read_text(Path(__file__).with_name('lookup.py'))}\n{call}"


def missing_modules(behaviour: Behaviour, script: str) -> Iterator[str]:
    """Yield the top-level modules for want of which a run failed.

    A package that lacks an optional dependency may only name it in its own error, or trip over its
    undefined alias. The script then asks for it by name, as in `engine="pyarrow"`.
    """
    for error in behaviour.run.errors:
        if error.type == "ModuleNotFoundError" and error.missing.isidentifier():
            yield error.missing
        elif error.type in {"ImportError", "NameError"} and not raised_by_script(error):
            named = error.message if error.type == "ImportError" else script
            if not error.missing:
                yield from ecosystem.IMPORTS.keys() & re.findall(r"\w+", named)


def has_series(index: Index, package: str, version: str) -> bool:
    """Tell whether the package has any release with this major and minor version."""
    try:
        known = [r.version for r in index.releases(package, PYTHON)]
    except UnknownPackageError:
        return True
    series = [version_key(each) for each in (version, *known, *index.unavailable(package, PYTHON))]
    own, *others = ((each.major, each.minor) for each in series)
    return own in others


def pythons_with_wheel(index: Index, package: str, version: str | None, near: str) -> Iterator[str]:
    """Yield the Pythons that have a wheel of this release, or else of any, the nearest first."""
    minor = version_key(near).minor
    for python in sorted(_PYTHONS, key=lambda each: abs(version_key(each).minor - minor)):
        with contextlib.suppress(UnknownPackageError):
            found = {version_key(each.version) for each in index.releases(package, python)}
            if version_key(version) in found if version else found:
                yield python
