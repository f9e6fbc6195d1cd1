"""One run is not evidence: how often each build must run before a transition is believed. Pure.

Both sides of a transition run `CONFIRMING` times. If the runs of any build disagree, the bug is
flaky. Then each failing side runs until its rate is known, and each pass until it is no luck.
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
"""So many failures give a usable rate."""
_AIM = ACCEPTED / 5
"""A search stops at the first lucky streak among several, so each must be less likely."""


def runs_wanted(tested: Tested, budget: int, least: int = CONFIRMING) -> dict[int, int]:
    """By position, for the builds that need more. It at most doubles a count, since the next run
    may show that no more are needed."""
    sides = {position for each in changes(tested) for position in (each.before, each.after)}
    wanted = dict.fromkeys(sides, least)
    if sides and is_flaky(tested.values()):
        failing = [tested[side] for side in sides if tested[side].verdict != "pass"]
        streak = max(streak_for(each, _AIM, budget) for each in failing)
        for position, each in tested.items():
            if each.verdict == "pass":
                wanted[position] = max(least, streak)
            elif position in sides and each.alike < _FAILURES:
                wanted[position] = math.ceil(each.runs * _FAILURES / each.alike)
    counts = {n: min(count, budget, max(least, 2 * tested[n].runs)) for n, count in wanted.items()}
    return {n: count for n, count in counts.items() if count > tested[n].runs}


def is_flaky(judgements: Iterable[Judgement]) -> bool:
    return any(each.flaky or each.varies for each in judgements)


def doubted(tested: Tested, vouched: Container[int] = ()) -> dict[int, Judgement]:
    """The passes beside a flaky failure that may be luck, as builds that cannot tell.

    If a pass further away has the bug, so have those between. Their runs therefore add up, and the
    range widens only until the sum is no luck. A `vouched` pass is taken at the user's word.
    """
    found = {}
    for position, failing in tested.items():
        for step in (-1, 1) if failing.flaky else ():
            streak = 0
            for n in [n for n in sorted(tested)[::step] if (n - position) * step > 0]:
                if tested[n].verdict == "pass":
                    streak += tested[n].runs
                    if n in vouched or false_pass_chance(failing, streak) < ACCEPTED:
                        break
                    found[n] = may_be_luck(tested[n])
                elif tested[n].verdict == failing.verdict:
                    break
    return found


def may_be_luck(passing: Judgement) -> Judgement:
    said = f"it passed {plural(passing.runs, 'run')}, which may be luck"
    return changed(passing, verdict="untestable", summary=said, lucky=True)


def retrying_if_flaky(test: Tester, sides: Sequence[Judgement], budget: int = MOST_RUNS) -> Tester:
    """For the environments between two sides. If the bug is flaky, a pass must be no luck."""
    flaky = [each for each in sides if each.flaky]
    if not flaky:
        return test
    streak = streak_for(flaky[0], _AIM, max(budget, *(each.runs for each in sides)))

    def repeated(request: Request) -> Trial:
        (trial,) = test([request])
        asked = 1
        while trial.judgement.verdict == "pass" and max(asked, trial.judgement.runs) < streak:
            asked = min(streak, 2 * max(asked, trial.judgement.runs))
            (trial,) = test([request], [asked])
        if (
            trial.judgement.verdict == "pass"
            and false_pass_chance(flaky[0], trial.judgement.runs) >= ACCEPTED
        ):
            return Trial(trial.resolution, may_be_luck(trial.judgement))
        return trial

    return lambda requests, runs=(): list(map(repeated, requests))


def run_until_confirmed(
    needed: Callable[[], Mapping[K, int]], run: Callable[[Mapping[K, int]], object]
) -> None:
    """The one confirmation loop: make the runs that are `needed`, and then look again.

    A count that was asked for and did not come, as when the network fails, is not asked for twice.
    """
    asked: dict[K, int] = {}
    while more := {key: count for key, count in needed().items() if count > asked.get(key, 0)}:
        asked.update(more)
        run(more)
