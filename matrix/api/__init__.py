"""The public Python interface, which the commands wrap. See docs/api.md.

The names below keep working in later releases. Everything else is private, including the modules
that they come from.
"""

from matrix.api.bisection import Answer, Transition, bisect
from matrix.api.comparison import Comparison, compare
from matrix.api.explanation import Explanation, explain
from matrix.api.grid import Grid, run
from matrix.api.patches import Tried, try_patch
from matrix.api.ranges import Ranges, ranges
from matrix.api.reduction import Shrunk, shrink
from matrix.api.results import Advice, recommend, site, table
from matrix.engine.session import Options
from matrix.errors import Error, InputError, MachineError

__all__ = [
    "Advice",
    "Answer",
    "Comparison",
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
    "compare",
    "explain",
    "ranges",
    "recommend",
    "run",
    "shrink",
    "site",
    "table",
    "try_patch",
]
