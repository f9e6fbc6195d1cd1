"""Build the pins and the command that turn the bad environment into one that was seen to pass."""

import shlex

from matrix.core.versions import Versions, as_pins, differences
from matrix.search.answer import Culprits


def suggested_pins(culprits: Culprits) -> Versions:
    """Return the suggested pins for the culprits, and for the packages that they force to move."""
    changed = differences(culprits.bad.packages, culprits.cure.packages if culprits.cure else {})
    return {name: new for name, (_, new) in changed.items() if new}


def cure_command(culprits: Culprits) -> str:
    """Return the pip or uv command that applies the suggested pins."""
    pins = suggested_pins(culprits)
    if not culprits.uv_lock:
        return shlex.join(["pip", "install", *as_pins(pins)])
    locked = {name: v for name, v in pins.items() if name in culprits.bad.packages}
    added = {name: v for name, v in culprits.back.items() if name not in culprits.bad.packages}
    words = ["uv", "add", *as_pins(added)] if added else ["uv", "lock"]
    # `==` would be unsolvable if the lock also covers a Python that the release does not support.
    for name, version in sorted(locked.items()):
        words += ["--upgrade-package", f"{name}<={version}"]
    return shlex.join(words)
