"""Cache what `matrix show` prints for each suite, since suites are large and seldom change.

An entry is valid only for the exact records and code that produced it. Any entry may be deleted.
"""

import contextlib

import msgspec
from rich.text import Span, Text

from matrix.core.utils.files import digest, source_digest, write_atomically
from matrix.engine.subject import Subject
from matrix.envs.environment import cache_folder
from matrix.grid.changes import grid_transitions
from matrix.grid.reader import Reader
from matrix.render.terminal import Part, part_of

SHOW_CACHE_FOLDER = "shown"
"""The name of this cache's folder within the cache directory."""


class _Entry(msgspec.Struct):
    stamp: str
    sections: list[tuple[str, list[tuple[int, int, str]]]]
    setups_not_loaded: set[str]
    """The ids of the setups whose cells go into the shared table, and so are read every time."""


def suite_part(reader: Reader, suite: Subject, *, every_row: bool) -> Part:
    """Return a suite's part of the `matrix show` output, from the cache if that is current."""
    name = digest(str(reader.store.folder.resolve()), suite.repro.name, every_row)
    path = cache_folder() / SHOW_CACHE_FOLDER / f"{name}.json"
    stamp = digest(source_digest(), reader.stamp(suite.repro))
    with contextlib.suppress(OSError, msgspec.DecodeError):
        entry = msgspec.json.decode(path.read_bytes(), type=_Entry)
        if entry.stamp == stamp:
            cells = reader.outcomes_of(suite, entry.setups_not_loaded).cells
            texts = [Text(text, spans=[Span(*s) for s in spans]) for text, spans in entry.sections]
            return Part([cell for cell in cells if not cell.outcome], sections=texts)

    results = reader.outcomes_of(suite)
    part = part_of(reader, results, grid_transitions(reader, results), every_row=every_row)
    sections = [(t.plain, [(s.start, s.end, str(s.style)) for s in t.spans]) for t in part.sections]
    # A cached entry would hide the warning about damaged records from later runs.
    if not reader.store.damaged:
        with contextlib.suppress(OSError):
            entry = _Entry(stamp, sections, {cell.setup.id for cell in part.cells})
            write_atomically(path, msgspec.json.encode(entry))
    return part
