"""Work out a report's dependencies, the package that it is about, and the reported versions."""

import ast
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.core.utils.files import read_text
from matrix.core.versions import exact_version, version_key
from matrix.subjects.report.facts import Facts
from matrix.subjects.script import imports
from matrix.subjects.script.shims import Draft, Shims
from matrix.subjects.script.side_files import side_files


@dataclass(frozen=True, kw_only=True)
class Given:
    """The command-line options that affect how a report is read."""

    package: str = ""
    packages: Sequence[str] = ()
    pinned: Container[str] = ()
    infer: bool = True
    """False if the user supplies complete environments, so dependencies need not be inferred."""
    shims: Shims
    has_release: Callable[[str, str], bool] = lambda _package, _version: True
    """A test of whether a number could be a version of a package."""


def packages_for(facts: Facts, draft: Draft, given: Given, path: Path) -> dict[str, Any]:
    """Return the header's `dependencies`, `package` and `reported` keys."""
    needed, installs = _needed(facts, draft, given, path)
    pins: dict[str, set[str]] = {}
    for install in installs:
        if version := exact_version(install):
            pins.setdefault(install.name, set()).add(version)
    named = [*given.packages, *(install.name for install in installs)]
    fixed = {name for name in named if name in pins or name in given.pinned}
    free = [name for name in needed if name not in fixed or name in ecosystem.PACKAGES]
    ordered = sorted(
        imports.in_search_order(free, named, fixed), key=ecosystem.HELPERS.__contains__
    )

    stated = {name: statement for name in ordered if (statement := facts.stated(name))}
    linked = list(filter(facts.is_posted_to, ordered))
    is_in_the_title = (
        facts.published_as and facts.published_as in facts.complaint.title.lower().split()
    )
    if not linked and facts.home and (is_in_the_title or facts.stated(facts.home)):
        linked = [facts.home]
    compared = [name for name in pins if len(pins[name]) > 1]
    by_first_mention = sorted(
        stated.keys() - ecosystem.HELPERS - fixed, key=lambda n: (stated[n].line, ordered.index(n))
    )
    # The code may reach the package whose version is given only through another.
    behind = [name for name in facts.stated_packages if name not in ecosystem.HELPERS]
    behind = behind if len(behind) == 1 and not (needed and {*needed} <= ecosystem.HELPERS) else []
    likeliest = [*linked, *compared, *by_first_mention, *([] if stated else behind), *ordered]
    package = given.package or next(iter([*likeliest, *facts.named_packages]), "")
    statement = facts.stated(package, partial(given.has_release, package))
    if statement and package not in pins:
        stated[package] = statement

    # A pin of a searched package says where the bug was seen. Any other pin is a requirement.
    searched = {package, *compared}
    reported = {name: max(pins[name], key=version_key) for name in pins if name in searched}
    for name, statement in stated.items():
        # A line of output, such as `PIQP: 1384.0`, may look like a version.
        is_version = name in ecosystem.PACKAGES or given.has_release(name, statement.version)
        if name == package or (name not in ecosystem.HELPERS | fixed and is_version):
            reported[name] = statement.version
    formatted = {
        install.name: _format_requirement(install, bounded=install.name not in searched)
        for install in installs
    }
    dependencies = [
        formatted.get(name, name) for name in dict.fromkeys([package, *ordered]) if name
    ]
    return {"dependencies": dependencies, "package": package, "reported": reported}


def _needed(
    facts: Facts, draft: Draft, given: Given, path: Path
) -> tuple[list[str], list[Requirement]]:
    """Return the packages that the script imports, and the requirements that the report installs.

    A module that the quoted error says is missing is left out, since its absence is the bug.
    """
    trees, local = _modules(draft, given, path)
    absent = facts.complaint.absent_modules
    if absent:
        draft.notes.append(
            f"did not add {', '.join(sorted(absent))}, whose absence is the quoted error"
        )
    excluded = {ecosystem.IMPORTS.get(name, [canonicalize_name(name)])[0] for name in absent}
    installs = [install for install in facts.installs if install.name not in excluded]
    named = {*given.packages, *(install.name for install in installs)}
    modules = imports.unknown_modules(trees, local | absent)
    unknown = {str(canonicalize_name(module)): module for module in modules}
    if len(unknown) == 1 and (longer := facts.distribution_of(*unknown)):
        unknown = {longer: modules[0]}
        named.add(longer)
    listed = [
        name
        for name in unknown
        if name in named
        or facts.is_posted_to(name)
        or (facts.stated(name) and not facts.is_namesake(name))
    ]
    known = [name for name in imports.known_packages(trees) if name not in excluded]
    lacking = [module for name, module in unknown.items() if name not in listed]
    others = named.difference(known, listed)
    if given.infer and not others and (known or listed):
        lacking = [module for module in lacking if not _drop_if_unused(draft, module)]
    # The package that the report was posted to may have another import name, or be left unimported.
    is_imported = any(map(facts.is_posted_to, known + listed))
    if facts.home and not is_imported and (lacking or names.undefined(trees[0])):
        listed.append(facts.home)
        others.add(facts.home)
    if given.infer and not (known or listed):  # Otherwise a run shows whether they bring it along.
        imports.check_provided(str(path), lacking, others)
    return sorted([*known, *listed], key=ecosystem.HELPERS.__contains__), installs


def _drop_if_unused(draft: Draft, module: str) -> bool:
    """Remove a script's `from module import ...` lines if it uses none of their names."""
    tree, lines = syntax.parse(draft.code), draft.code.split("\n")
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"*"}
    own = [n for n in syntax.imports(tree) if module in map(syntax.root, syntax.imported_names(n))]
    for node in own:
        unused = used.isdisjoint(alias.asname or alias.name for alias in node.names)
        if not (unused and isinstance(node, ast.ImportFrom) and node in tree.body):
            return False
    for node in reversed(own):
        del lines[node.lineno - 1 : node.end_lineno]
    draft.code = "\n".join(lines)
    draft.notes += [f"left out the import of {module}, which it does not use"] if own else []
    return bool(own)


def _modules(draft: Draft, given: Given, path: Path) -> tuple[list[ast.Module], set[str]]:
    """Return the parsed script and its local modules, and the import names of those modules."""
    tree = syntax.parse(draft.code)
    beside = side_files(path, tree, {}, given.packages)
    texts = {name: read_text(file) for name, file in beside.items() if name.endswith(".py")}
    texts |= {name: text for name, text in draft.files.items() if name.endswith(".py")}
    trees = [syntax.parse(text) for text in texts.values() if not syntax.error_message(text)]
    return [tree, *trees], {syntax.root(name.partition("/")[0]) for name in texts}


def _format_requirement(requirement: Requirement, *, bounded: bool) -> str:
    """Return a requirement as text, without its version specifier unless `bounded`."""
    return (
        str(requirement) if bounded else str(requirement).removesuffix(str(requirement.specifier))
    )
