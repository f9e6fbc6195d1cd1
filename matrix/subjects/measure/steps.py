"""Find where a measured value steps between builds, where it drifts, and where it is too noisy."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from matrix.core.findings import Blame
from matrix.core.lock import Request, Resolution
from matrix.core.measure import Estimate, Series, Span
from matrix.errors import InputError
from matrix.judge.trial import Tester, Trial
from matrix.judge.verdict import Judgement, untestable
from matrix.search.answer import Answer
from matrix.search.bisection import Plan, held_in
from matrix.search.blame import check_blame
from matrix.search.candidates import sample
from matrix.search.culprit import find_culprit
from matrix.search.history import narrow
from matrix.search.line import Line
from matrix.search.search import Search
from matrix.search.series import sides_of_step, steps_of
from matrix.search.sides import Sides
from matrix.subjects.measure.meter import Meter
from matrix.subjects.measure.values import decide

ResolveBuilds = Callable[[Sequence[str]], Sequence[Resolution]]
"""A function that resolves and installs the named builds."""


def measure_releases(search: Search, planned: Plan, meter: Meter) -> Answer:
    """Search a package's releases for steps in the measured value."""
    scope = planned.scope
    line, trials = search.line(scope, list(planned.pins)), dict[str, Trial]()

    def resolve(names: Sequence[str]) -> list[Resolution]:
        observed = search.observe(planned.at(names))
        trials.update(zip(names, (each.judge(search.rules) for each in observed), strict=True))
        search.runner.refuse_if_unrunnable(list(trials.values()))
        return [each.resolution for each in observed]

    series = find_steps(line, planned.ends | sample(planned.found, scope), resolve, meter)
    resolutions = {name: trial.resolution for name, trial in trials.items()}
    series = with_blame(series, resolutions, search, meter)
    return Answer(
        rules=search.rules,
        package=scope.package,
        versions=line.builds,
        trials=trials,
        transitions=steps_of(series, line, resolutions),
        held=held_in(trials, scope.package),
        notes=tuple(planned.notes),
        series=series,
    )


def measure_sides(search: Search, sides: Sides, meter: Meter, *, pre: bool) -> Answer:
    """Find the package that makes the bad environment measure worse than the good one."""
    good, bad = (each.resolution for each in search.observe([sides.good, sides.bad]))
    (ratio,) = meter.compare([(good, bad)])
    if not ratio:
        raise InputError(f"an environment has no measure ({meter.fault(good) or meter.fault(bad)})")
    if (decision := decide(ratio, meter.measure.threshold)) != "step" or meter.kind(
        ratio
    ) != "worse":
        how = (
            "is not worse by the threshold"
            if decision
            else "is too noisy to tell from the good one"
        )
        raise InputError(f"--bad-env {how} (ratio {ratio.value:.2f}); check what is measured")
    test = step_tester(search, meter, good, ratio)
    passing, failing = test([sides.good, sides.bad])
    answer = find_culprit(search, sides, pre=pre, confirmed=(passing, failing, test))
    ratios = meter.compare([(t.old.resolution, t.new.resolution) for t in answer.transitions])
    steps = [
        replace(each, kind=meter.kind(step_ratio), ratio=step_ratio, measure=meter.measure)
        for each, step_ratio in zip(answer.transitions, ratios, strict=True)
        if step_ratio
    ]
    return replace(answer, transitions=tuple(steps))


def find_steps(line: Line, seeds: Iterable[int], resolve: ResolveBuilds, meter: Meter) -> Series:
    """Compare every build with the next measurable one, and bisect the gaps that differ."""
    names, threshold = line.builds, meter.measure.threshold
    ran: dict[int, Resolution] = {}

    def probe(positions: Sequence[int]) -> list[Judgement]:
        new = [n for n in positions if n not in ran]
        ran.update(zip(new, resolve([names[n] for n in new]) if new else (), strict=True))
        faults = (meter.fault(ran[n]) for n in positions)
        return [untestable(each) if each else Judgement(verdict="pass") for each in faults]

    def spans(ends: Sequence[tuple[int, int]]) -> list[Span]:
        ratios = meter.compare([(ran[left], ran[right]) for left, right in ends])
        compared = zip(ends, ratios, strict=True)
        return [Span(before=names[a], after=names[b], ratio=r) for (a, b), r in compared if r]

    def compare(before: str, after: str) -> list[Span]:
        return spans([(names.index(before), names.index(after))])

    wanted = set(seeds)
    while True:
        narrow(len(names), {*ran, *wanted}, probe)  # This finds where failing releases begin.
        measured = [n for n in sorted(ran) if not meter.fault(ran[n])]
        neighbours = spans(list(pairwise(measured)))
        wanted = set()
        for each in (each for each in neighbours if decide(each.ratio, threshold) == "step"):
            gap = [n for n in range(*map(names.index, (each.before, each.after))) if n not in ran]
            wanted.update(gap[len(gap) // 2 :][:1])
        # A span is missing if a build failed while it was being measured.
        if not wanted and len(neighbours) >= len(measured) - 1:
            break
    steps, drifts, noisy = _classify(neighbours, compare, threshold)
    return Series(
        measure=meter.measure,
        package=line.package,
        levels={names[n]: meter.level(ran[n]) for n in measured if neighbours},
        unmeasured={names[n]: why for n in sorted(ran) if (why := meter.fault(ran[n]))},
        steps=tuple(sorted(steps, key=lambda each: names.index(each.before))),
        drifts=tuple(drifts),
        noisy=tuple(noisy),
    )


def _classify(
    neighbours: Sequence[Span], compare: Callable[[str, str], list[Span]], threshold: float
) -> tuple[list[Span], list[Span], list[Span]]:
    """Split the spans into steps, drifts and noisy spans.

    The two ends of a stretch between steps are compared too. If they differ though no neighbours
    do, the stretch is a drift, unless noise may hide a step in it.
    """
    steps = [span for span in neighbours if decide(span.ratio, threshold) == "step"]
    drifts, noisy = [], []
    for stretch in _stretches(neighbours, steps):
        unsure = [span for span in stretch if not decide(span.ratio, threshold)]
        whole = [] if unsure else compare(stretch[0].before, stretch[-1].after)
        drifts += [span for span in whole if decide(span.ratio, threshold) == "step"]
        noisy += unsure
    return steps, drifts, noisy


def _stretches(neighbours: Sequence[Span], steps: Sequence[Span]) -> Iterator[Sequence[Span]]:
    """Return the runs of adjacent spans that lie between the steps."""
    cuts = [-1, *map(neighbours.index, steps), len(neighbours)]
    return filter(None, (neighbours[start + 1 : end] for start, end in pairwise(cuts)))


def step_tester(search: Search, meter: Meter, before: Resolution, step: Estimate) -> Tester:
    """Return a tester whose verdict is the side of this step that an environment measures like."""

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        return meter.placed(before, step, [each.resolution for each in search.observe(requests)])

    return test


def with_blame(
    series: Series, resolutions: Mapping[str, Resolution], search: Search, meter: Meter
) -> Series:
    """Return the series with a check, for every step, of which package causes it."""

    def blame(step: Span) -> Blame:
        old, new = sides_of_step(step, series.measure, resolutions)
        return check_blame(
            series.package, old, new, step_tester(search, meter, old.resolution, step.ratio)
        )

    return replace(series, blames=tuple(map(blame, series.steps)))
