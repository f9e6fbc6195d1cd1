"""What a report's script needs installed, which package it is about, and at which versions."""

import ast
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from matrix.core import ecosystem
from matrix.core.utils import syntax
from matrix.core.utils.files import read_text
from matrix.core.versions import exact_version, version_key
from matrix.subjects.report.facts import Facts
from matrix.subjects.script import imports
from matrix.subjects.script.shims import Draft, Shims
from matrix.subjects.script.side_files import side_files


@dataclass(frozen=True, kw_only=True)
class Given:
    """What the user said beside the report."""

    package: str = ""
    packages: Sequence[str] = ()
    pinned: Container[str] = ()
    infer: bool = True
    """False where it is to run in environments that are given whole."""
    shims: Shims


def packages_for(facts: Facts, draft: Draft, given: Given, path: Path) -> dict[str, Any]:
    """The header's `dependencies`, `package` and `reported`."""
    needed, installs = _needed(facts, draft, given, path)
    pins: dict[str, set[str]] = {}
    for each in installs:
        if version := exact_version(each):
            pins.setdefault(each.name, set()).add(version)
    named = [*given.packages, *(each.name for each in installs)]
    fixed = {name for name in named if name in pins or name in given.pinned}
    free = [name for name in needed if name not in fixed or name in ecosystem.PACKAGES]
    ordered = sorted(imports.in_order(free, named, fixed), key=ecosystem.HELPERS.__contains__)

    stated = {name: found for name in ordered if (found := facts.stated(name))}
    linked = [n for n in ordered if facts.link.startswith(f"{ecosystem.REPOSITORIES.get(n)}/")]
    compared = [name for name in pins if len(pins[name]) > 1]
    told = sorted(
        stated.keys() - ecosystem.HELPERS - fixed, key=lambda n: (stated[n].line, ordered.index(n))
    )
    package = given.package or next(iter([*linked, *compared, *told, *ordered]), "")

    # A pin of what is searched says where the bug was seen. Any other is a requirement.
    moving = {package, *compared}
    reported = {name: max(pins[name], key=version_key) for name in pins if name in moving}
    for name, found in stated.items():
        if name == package or name not in ecosystem.HELPERS | fixed:
            reported[name] = found.version
    spelt = {each.name: _spelt(each, bounded=each.name not in moving) for each in installs}
    dependencies = [spelt.get(name, name) for name in dict.fromkeys([package, *ordered]) if name]
    return {"dependencies": dependencies, "package": package, "reported": reported}


def _needed(
    facts: Facts, draft: Draft, given: Given, path: Path
) -> tuple[list[str], list[Requirement]]:
    """For its imports, and by its install lines. Never what the quoted error misses."""
    trees, local = _modules(draft, given, path)
    quoted = str(facts.failure)
    absent = set(re.findall(r"No module named '(\w+)'", quoted))
    if absent:
        draft.notes.append(
            f"did not add {', '.join(sorted(absent))}, whose absence is the quoted error"
        )
    hidden = {ecosystem.IMPORTS.get(name, [canonicalize_name(name)])[0] for name in absent}
    installs = [each for each in facts.installs if each.name not in hidden]
    named = {*given.packages, *(each.name for each in installs)}
    unknown = {str(canonicalize_name(n)): n for n in imports.outside_table(trees, local | absent)}
    listed = [name for name in unknown if name in named or facts.stated(name)]
    known = [name for name in imports.from_table(trees) if name not in hidden]
    needed = sorted([*known, *listed], key=ecosystem.HELPERS.__contains__)
    if given.infer:
        lacking = [module for name, module in unknown.items() if name not in listed]
        imports.check_provided(str(path), lacking, named.difference(needed))
    return needed, installs


def _modules(draft: Draft, given: Given, path: Path) -> tuple[list[ast.Module], set[str]]:
    """The script with the modules beside it, and the names that those are imported by."""
    tree = syntax.parse(draft.code)
    beside = side_files(path, tree, {}, given.packages)
    texts = {name: read_text(file) for name, file in beside.items() if name.endswith(".py")}
    texts |= {name: text for name, text in draft.files.items() if name.endswith(".py")}
    trees = [syntax.parse(text) for text in texts.values() if not syntax.fault(text)]
    return [tree, *trees], {syntax.root(name.partition("/")[0]) for name in texts}


def _spelt(requirement: Requirement, *, bounded: bool) -> str:
    return (
        str(requirement) if bounded else str(requirement).removesuffix(str(requirement.specifier))
    )
