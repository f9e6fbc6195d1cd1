"""Which scripts may share a fork server, and what it may import for them. Pure.

A server imports only what every one of its scripts imports first, with packages in their order.
So no script finds a module that it did not ask for, and native libraries load as it chose.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

from matrix import ecosystem
from matrix.model.repro import Runnable
from matrix.plumbing import syntax


@dataclass(frozen=True, kw_only=True)
class Preload:
    modules: tuple[str, ...] = ()
    """Dotted names, each after its parents. The last part of one may be a mere attribute."""
    warm: tuple[str, ...] = ()
    suite: str = ""
    """The code of the suite to load whole."""
    untrusted: bool = False

    @property
    def packages(self) -> tuple[str, ...]:
        return tuple(name for name in self.modules if "." not in name)

    @property
    def family(self) -> tuple[object, ...]:
        """Equal for scripts that are worth one server: the same packages, in the same order."""
        return self.packages, self.warm, self.suite, self.untrusted


def preload_of(runnable: Runnable) -> Preload | None:
    """None where the script must have a fresh process."""
    repro = runnable.repro
    if runnable.command or repro.pytest or repro.private or repro.measure or not repro.fork:
        return None
    if repro.suite:
        return Preload(suite=repro.code, untrusted=repro.sandbox)
    if runnable.shelved:  # a sandbox shows a model to its own script alone
        return None
    tree = syntax.parse(repro.text)
    body = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    local = {syntax.root(name.partition("/")[0]) for name in runnable.side_files}
    if any(map(syntax.is_standard, local)):
        return None

    leading = list(takewhile(lambda node: _is_plain_import(node, local), body))
    modules = []
    for name in _third_party(leading):
        modules += [
            m for m in ecosystem.LOADS_ITSELF.get(syntax.root(name), ()) if m in repro.packages
        ]
        modules += accumulate(name.removesuffix(".*").split("."), "{}.{}".format)
    later = set(map(syntax.root, _third_party(body[len(leading) :])))
    if not modules or later - local - set(modules):
        return None  # it sets something up before its imports
    warm = [
        module
        for use, lazy in ecosystem.WARM_IMPORTS.items()
        if use in repro.text and syntax.root(use) in modules
        for module in lazy
    ]
    return Preload(modules=tuple(dict.fromkeys(modules)), warm=tuple(warm), untrusted=repro.sandbox)


def shared(preloads: Sequence[Preload]) -> Preload:
    """What these, all of one family, import alike: each package, and its common submodules."""
    first = preloads[0]
    everywhere = set.intersection(*(set(preload.modules) for preload in preloads))
    return replace(first, modules=tuple(name for name in first.modules if name in everywhere))


def _is_plain_import(node: ast.stmt, local: set[str]) -> bool:
    names = syntax.imported_names(node) if isinstance(node, syntax.Import) else []
    return bool(names) and local.isdisjoint(map(syntax.root, names))


def _third_party(statements: Sequence[ast.stmt]) -> list[str]:
    return [
        name
        for node in statements
        if isinstance(node, syntax.Import)
        for name in syntax.imported_names(node)
        if not syntax.is_standard(name)
    ]
