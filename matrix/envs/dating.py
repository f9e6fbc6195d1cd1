"""The resolving rule: an environment is of its time. Pure, handed uv as a callable.

Take the pins oldest first. Resolve each step as the index stood a day after that release was
uploaded, keeping the earlier steps' choices as preferences. With TVM from June and torch from
December, TVM's dependencies stay those of June; one cutoff in December would give it an
apache-tvm-ffi that it cannot load.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from matrix.core import ecosystem
from matrix.core.versions import Versions
from matrix.envs.uv import NoSolutionError

GRACE = 24 * 60 * 60

Compile = Callable[[Sequence[str], Versions, float | None], Versions]
"""(requirements, preferences, cutoff) -> versions."""


@dataclass(frozen=True, kw_only=True)
class CutoffStep:
    cutoff: float | None
    """None is today."""
    joining: frozenset[str]
    """The packages that this step is the first to ask for."""


def plan(uploaded: Mapping[str, float | None], first: Mapping[str, float]) -> list[CutoffStep]:
    """`uploaded` dates each pin, with None for a wheel of today. `first` says when each unpinned
    dependency first had a release that would do.

    >>> [(s.cutoff - GRACE, sorted(s.joining)) for s in plan({"onnx": 9e6, "tvm": 5e6},
    ...                                                      {"numpy": 0, "onnxruntime": 0})]
    [(5000000.0, ['numpy', 'tvm']), (9000000.0, ['onnx', 'onnxruntime'])]
    """
    today = float("inf")
    joins = {name: today if time is None else time + GRACE for name, time in uploaded.items()}
    cutoffs = sorted(joins.values()) or [today]
    for name, released in first.items():
        since = max(
            [released, *(day for each, day in ecosystem.NOT_BEFORE.items() if fnmatch(name, each))]
        )
        partner = ecosystem.PARTNERS.get(name, "")
        earliest = joins[partner] if partner in uploaded else 0
        fitting = (cutoff for cutoff in cutoffs if cutoff >= earliest and cutoff > since)
        joins[name] = next(fitting, since + GRACE)
    return [
        CutoffStep(
            cutoff=None if cutoff == today else cutoff,
            joining=frozenset(name for name in joins if joins[name] == cutoff),
        )
        for cutoff in sorted(set(joins.values()))
    ]


def resolve_in_steps(
    steps: Sequence[CutoffStep], requirements: Mapping[str, Sequence[str]], compile: Compile
) -> Versions:
    """`requirements` holds the requirements on each package, its pin included."""
    chosen: Versions = {}
    asked: list[str] = []
    for step in steps:
        asked += [each for name in sorted(step.joining) for each in requirements[name]]
        preferences = {name: chosen[name] for name in chosen if name not in _following(step)}
        try:
            chosen = compile(asked, preferences, step.cutoff)
        except NoSolutionError:
            if step is steps[-1]:  # an earlier step only gives preferences
                raise
    return chosen


def _following(step: CutoffStep) -> set[str]:
    """An earlier step may have pulled in a package that is to follow its partner's date."""
    return {
        ecosystem.PARTNERS[name] for name in step.joining if name in ecosystem.PARTNERS
    } & step.joining
