"""What turns the bad environment into the one that was run and passed."""

import shlex

from matrix.core.versions import Versions, as_pins, differences
from matrix.search.answer import Culprits


def cure_pins(culprits: Culprits) -> Versions:
    """The culprits' releases, and those that they force."""
    changed = differences(culprits.bad.packages, culprits.cure.packages if culprits.cure else {})
    return {name: new for name, (_, new) in changed.items() if new}


def cure_command(culprits: Culprits) -> str:
    pins = cure_pins(culprits)
    if not culprits.uv_lock:
        return shlex.join(["pip", "install", *as_pins(pins)])
    locked = {name: v for name, v in pins.items() if name in culprits.bad.packages}
    added = {name: v for name, v in culprits.back.items() if name not in culprits.bad.packages}
    words = ["uv", "add", *as_pins(added)] if added else ["uv", "lock"]
    # `==` would have no solution where the lock also serves a Python that the release does not.
    for name, version in sorted(locked.items()):
        words += ["--upgrade-package", f"{name}<={version}"]
    return shlex.join(words)
