"""Compute the digests that name stored records, listing every field explicitly.

The digests are part of the stored format. A field that is added later may enter a digest only when
it has a value that no earlier record could have, or every store would lose its results.
"""

from collections.abc import Mapping

from matrix.core.lock import Lock, Request
from matrix.core.utils.files import digest


def name_key(name: str) -> str:
    """Return the key for the name of a repro or a package."""
    return digest(name)


def code_key(code: str, side_files: Mapping[str, str], *, suite: bool) -> str:
    """Return the key for a repro's code.

    `code` has no header and no docstring. `side_files` maps each file's name to its digest.
    """
    return digest(code, side_files, suite)


def lock_key(lock: Lock) -> str:
    files = [lock.files] if lock.files else []
    return digest(lock.packages, lock.builds, lock.python, lock.platform, *files)


def request_key(request: Request) -> str:
    asked = request.dependencies, request.extra, request.pins, request.held
    moved = request.start, request.goal, request.removed
    return digest(*asked, request.python, request.platform, request.mode, *moved)


def transition_key(code: str, identity: tuple[object, ...]) -> str:
    """Return the key for a transition.

    `identity` holds the case's arguments, the package, the kind, and the two releases.
    """
    return digest(code, *identity)


def settings_key(variables: Mapping[str, str], *, sandbox: bool, measured: bool = False) -> str:
    """Return the key for a run's settings, which is empty for the defaults."""
    key = digest(sandbox, variables) if sandbox or variables else ""
    return measured_key(key) if measured else key


def measured_key(settings: str) -> str:
    """Return the settings key for a measured run.

    A measured run lacks the environment variables that cost time, so it must not be mistaken for an
    ordinary run.
    """
    return digest(settings, "measured")
