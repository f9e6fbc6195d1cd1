"""Resolve dependencies as of the date of each pinned release. The caller supplies uv as a callable.

Take the pins oldest first. Resolve each step as the index stood a day after that release was
uploaded, keeping the earlier steps' choices as preferences. With TVM from June and torch from
December, TVM's dependencies stay those of June; one cutoff in December would give it an
apache-tvm-ffi that it cannot load.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from matrix.core import ecosystem
from matrix.core.release import Release, preferred
from matrix.core.versions import Versions
from matrix.envs.uv import NoSolutionError

GRACE = 24 * 60 * 60

Compile = Callable[[Sequence[str], Versions, float | None], Versions]
"""(requirements, preferences, cutoff) -> versions."""


@dataclass(frozen=True, kw_only=True)
class CutoffStep:
    cutoff: float | None
    """The time after which uploads are ignored, or None to resolve as of today."""
    joining: frozenset[str]
    """The packages that are first required in this step."""


def plan(uploaded: Mapping[str, float | None], first: Mapping[str, float]) -> list[CutoffStep]:
    """Return the resolution steps, oldest cutoff first.

    `uploaded` gives each pin's upload time, or None for a wheel that counts as today's. `first`
    gives the time of each unpinned dependency's first acceptable release.

    >>> [(s.cutoff - GRACE, sorted(s.joining)) for s in plan({"onnx": 9e6, "tvm": 5e6},
    ...                                                      {"numpy": 0, "onnxruntime": 0})]
    [(5000000.0, ['numpy', 'tvm']), (9000000.0, ['onnx', 'onnxruntime'])]
    """
    today = float("inf")
    joins = {name: today if time is None else time + GRACE for name, time in uploaded.items()}
    cutoffs = sorted(joins.values()) or [today]
    for name, released in first.items():
        floors = [day for pattern, day in ecosystem.NOT_BEFORE.items() if fnmatch(name, pattern)]
        since = max([released, *floors])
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
    """Run the steps in order, and return the versions that the last step chose.

    `requirements` maps each package to the requirements on it, including its pin.
    """
    chosen: Versions = {}
    required: list[str] = []
    for step in steps:
        required += [text for name in sorted(step.joining) for text in requirements[name]]
        preferences = {
            name: chosen[name] for name in chosen if name not in _following_partner(step)
        }
        try:
            chosen = compile(required, preferences, step.cutoff)
        except NoSolutionError:
            if step is steps[-1]:  # An earlier step may fail, since it only supplies preferences.
                raise
    return chosen


def waiting_for_wheels(
    compile: Callable[[dict[str, float]], Versions],
    releases: Callable[[str], Sequence[Release]],
    cutoff: float | None,
) -> Versions:
    """Resolve at a cutoff, but let a dependency that had no wheel then take its next wheel.

    An old release often depends on a compiled package whose wheels for this Python came later.
    `compile` takes the later cutoffs, by package, and `releases` lists a package's wheels.
    """
    if cutoff is None:
        return compile({})
    later: dict[str, float] = {}
    first_error = None
    while True:
        try:
            return compile(later)
        except NoSolutionError as error:
            first_error, before = first_error or error, len(later)
            for name in set(error.without_wheels) - later.keys():
                uploads = (r.uploaded or 0 for r in preferred(releases(name)) if not r.pure_sdist)
                if next_wheel := min((time for time in uploads if time > cutoff), default=0):
                    later[name] = next_wheel + GRACE
            if len(later) == before:
                raise first_error from None


def _following_partner(step: CutoffStep) -> set[str]:
    """Return the packages that join in this step together with their partner.

    They must follow the partner's date, even if an earlier step already chose a version for them.
    """
    return {
        ecosystem.PARTNERS[name] for name in step.joining if name in ecosystem.PARTNERS
    } & step.joining
