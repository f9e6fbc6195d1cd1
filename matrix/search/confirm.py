"""Decide how often each build must run before a transition is believed. The functions are pure.

One run is not evidence, so both sides of a transition run `CONFIRMING` times. If the runs of any
build disagree, the bug is flaky. Each failing side then runs until its failure rate is known, and
each passing build runs until a false pass is unlikely.
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace as changed

from matrix.core.job import MOST_RUNS
from matrix.core.lock import Request
from matrix.core.utils.text import plural
from matrix.judge.false_passes import ACCEPTED, false_pass_chance, streak_for
from matrix.judge.trial import Tester, Trial
from matrix.judge.verdict import Judgement
from matrix.search.history import Tested, changes

K = TypeVar("K")

CONFIRMING = 4
_FAILURES = 10
"""The number of failures that gives a usable estimate of the failure rate."""
_AIM = ACCEPTED / 5
"""The target chance of a false pass for one build.

It is below `ACCEPTED` because a search tests several builds, and stops at the first false pass.
"""


def runs_wanted(tested: Tested, budget: int, least: int = CONFIRMING) -> dict[int, int]:
    """Return the total number of runs wanted, by position, for the builds that need more.

    A count is at most doubled, since the next runs may show that no more are needed.
    """
    sides = {position for change in changes(tested) for position in (change.before, change.after)}
    wanted = dict.fromkeys(sides, least)
    if sides and is_flaky(tested.values()):
        failing = [tested[side] for side in sides if tested[side].verdict != "pass"]
        streak = max(streak_for(failure, _AIM, budget) for failure in failing)
        for position, judgement in tested.items():
            if judgement.verdict == "pass":
                wanted[position] = max(least, streak)
            elif position in sides and judgement.alike < _FAILURES:
                wanted[position] = math.ceil(judgement.runs * _FAILURES / judgement.alike)
    counts = {n: min(count, budget, max(least, 2 * tested[n].runs)) for n, count in wanted.items()}
    return {n: count for n, count in counts.items() if count > tested[n].runs}


def is_flaky(judgements: Iterable[Judgement]) -> bool:
    """Tell whether any build's runs disagree, in their verdict or in how they fail."""
    return any(judgement.flaky or judgement.varies for judgement in judgements)


def doubted(tested: Tested, vouched: Container[int] = ()) -> dict[int, Judgement]:
    """Return the possible false passes next to a flaky failure, rejudged as untestable.

    If a passing build further away has the bug, so do the builds in between. Their runs therefore
    add up, and the range widens only until the total makes a false pass unlikely. A `vouched` pass
    is one that the user named as good, and is trusted.
    """
    doubts = {}
    for position, failing in tested.items():
        for step in (-1, 1) if failing.flaky else ():
            streak = 0
            outwards = [n for n in sorted(tested)[::step] if (n - position) * step > 0]
            for n in outwards:
                if tested[n].verdict == "pass":
                    streak += tested[n].runs
                    if n in vouched or false_pass_chance(failing, streak) < ACCEPTED:
                        break
                    doubts[n] = as_inconclusive(tested[n])
                elif tested[n].verdict == failing.verdict:
                    break
    return doubts


def as_inconclusive(passing: Judgement) -> Judgement:
    """Return a pass rejudged as untestable, because it ran too few times to rule the bug out."""
    summary = f"it passed {plural(passing.runs, 'run')}, which may be luck"
    return changed(passing, verdict="untestable", summary=summary, lucky=True)


def retrying_if_flaky(test: Tester, sides: Sequence[Judgement], budget: int = MOST_RUNS) -> Tester:
    """Wrap `test` so that, if either side is flaky, it repeats a pass until that can be trusted.

    This is for the mixed environments between the two sides of a transition.
    """
    flaky = [side for side in sides if side.flaky]
    if not flaky:
        return test
    streak = streak_for(flaky[0], _AIM, max(budget, *(side.runs for side in sides)))

    def repeated(request: Request) -> Trial:
        (trial,) = test([request])
        requested = 1
        while trial.judgement.verdict == "pass" and max(requested, trial.judgement.runs) < streak:
            requested = min(streak, 2 * max(requested, trial.judgement.runs))
            (trial,) = test([request], [requested])
        if (
            trial.judgement.verdict == "pass"
            and false_pass_chance(flaky[0], trial.judgement.runs) >= ACCEPTED
        ):
            return Trial(trial.resolution, as_inconclusive(trial.judgement))
        return trial

    return lambda requests, runs=(): list(map(repeated, requests))


def run_until_confirmed(
    needed: Callable[[], Mapping[K, int]], run: Callable[[Mapping[K, int]], object]
) -> None:
    """Make the runs that `needed` asks for, and ask again until it wants no more.

    This is the only confirmation loop. If requested runs do not happen, as when the network fails,
    the same count is not requested twice.
    """
    requested: dict[K, int] = {}
    while more := {key: count for key, count in needed().items() if count > requested.get(key, 0)}:
        requested.update(more)
        run(more)
