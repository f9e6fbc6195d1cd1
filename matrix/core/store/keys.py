"""The digests that name stored records, with every field spelled out.

They are part of the format. A field that is added later may enter a digest only where it has a
value that no earlier record could have, or every store would lose its results.
"""

from collections.abc import Mapping

from matrix.core.lock import Lock, Request
from matrix.core.utils.files import digest


def name_key(name: str) -> str:
    """Of a repro or a package."""
    return digest(name)


def code_key(code: str, side_files: Mapping[str, str], *, suite: bool) -> str:
    """`code` has no header and no docstring. `side_files` gives the digest of each."""
    return digest(code, side_files, suite)


def lock_key(lock: Lock) -> str:
    files = [lock.files] if lock.files else []
    return digest(lock.packages, lock.builds, lock.python, lock.platform, *files)


def request_key(request: Request) -> str:
    asked = request.dependencies, request.extra, request.pins, request.held
    moved = request.start, request.goal, request.removed
    return digest(*asked, request.python, request.platform, request.mode, *moved)


def transition_key(code: str, identity: tuple[object, ...]) -> str:
    """`identity` is the case's arguments, the package, the kind, and the two releases."""
    return digest(code, *identity)


def settings_key(variables: Mapping[str, str], *, sandbox: bool, measured: bool = False) -> str:
    key = digest(sandbox, variables) if sandbox or variables else ""
    return measured_key(key) if measured else key


def measured_key(settings: str) -> str:
    """A measured run lacks the variables that cost time, so it must not pass for a plain one."""
    return digest(settings, "measured")
