"""The public Python interface, on which the commands are a thin shell. See docs/api.md.

The names below are promised. The modules that they come from are private, as is all else.
"""

from matrix.api.bisecting import Answer, Transition, bisect
from matrix.api.explaining import Explanation, explain
from matrix.api.ranges import Ranges, ranges
from matrix.api.reading import Advice, recommend, site, table
from matrix.api.running import Grid, run
from matrix.api.session import Options
from matrix.api.shrinking import Shrunk, shrink
from matrix.api.trying import Tried, try_patch
from matrix.errors import Error, InputError, MachineError

__all__ = [
    "Advice",
    "Answer",
    "Error",
    "Explanation",
    "Grid",
    "InputError",
    "MachineError",
    "Options",
    "Ranges",
    "Shrunk",
    "Transition",
    "Tried",
    "bisect",
    "explain",
    "ranges",
    "recommend",
    "run",
    "shrink",
    "site",
    "table",
    "try_patch",
]
