"""Decide which side files may be stored and published."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from matrix.core.job import Files
from matrix.core.repro import Repro
from matrix.core.store.records import SideFiles
from matrix.core.utils.files import is_ours
from matrix.core.utils.git import tracked_files
from matrix.core.utils.redact import redact

_MOST_BYTES = 5 * 10**6


def publishable(
    repro: Repro,
    files: Files,
    secrets: Mapping[str, str] | None = None,
    withheld: Collection[str] = (),
) -> SideFiles:
    """Return the contents of the public side files, and the names of the others.

    A file is public if git tracks it, it ships with stackmatrix, or the header lists it. Even then
    it is left out if it is large, hidden, `withheld`, or holds a known secret or the user's home.
    """
    tracked = cache(tracked_files)

    def is_public(name: str, path: Path) -> bool:
        patterns = repro.public
        listed = any(fnmatch(name, p) or name.startswith(f"{p.rstrip('/')}/") for p in patterns)
        # git tracks only the name of a link, and not the file that it points to.
        real = path.resolve()
        return (
            listed or name in files.generated or is_ours(real) or real.name in tracked(real.parent)
        )

    contents, left_out, private, room = {}, [], [], _MOST_BYTES
    for name, path in files.beside.items():
        fits = name not in withheld and "/." not in f"/{name}" and path.stat().st_size <= room
        text = (data := path.read_bytes() if fits else b"").decode("latin-1")
        if not fits or redact(text, secrets) != text:
            left_out.append(name)
        elif is_public(name, path):
            contents[name], room = data, room - len(data)
        else:
            private.append(name)
    return SideFiles(contents=contents, left_out=tuple(left_out), private=tuple(private))
