"""Describe measurements in words: their values, their ratios, and a bar chart."""

import math
from collections.abc import Iterator

from matrix.core.measure import (
    MEMORY,
    SHORTEST,
    STAGES,
    TIME,
    Estimate,
    Measure,
    Series,
    Span,
    times_as,
)
from matrix.core.utils.text import size

_BAR = 24


def name_of(measure: Measure) -> str:
    names = {
        TIME: "time",
        MEMORY: "peak memory",
        **{stage: stage.replace("-", " ") for stage in STAGES},
    }
    return names.get(measure.what, "the printed number")


def amount(value: float, measure: Measure) -> str:
    """Format a value in the unit that suits the measure."""
    if measure.what == MEMORY:
        return size(value)
    if measure.what != TIME and measure.what not in STAGES:
        return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    if value >= 100:
        return f"{value:,.0f} s"
    if value >= 1:
        return f"{value:.3g} s"
    return f"{value * 1000:.3g} ms"


def level(estimate: Estimate, measure: Measure) -> str:
    """Format an estimated value with its confidence interval."""
    low, high = (amount(bound, measure) for bound in (estimate.low, estimate.high))
    return amount(estimate.value, measure) + (f" ({low} to {high})" if low != high else "")


def change(ratio: Estimate, measure: Measure) -> str:
    """Describe a ratio in words, with its confidence interval.

    >>> change(Estimate(0.25, 0.2, 0.3, 5), Measure(what="time"))
    'it is 4 times faster (likely between 3.33 and 5 times)'
    """
    bounds = (ratio.low, ratio.high) if ratio.value >= 1 else (1 / ratio.high, 1 / ratio.low)
    low, high = (f"{n:.0f}" if n >= 10 else f"{n:.3g}" for n in bounds)
    interval = f" (likely between {low} and {high} times)" if low != high else ""
    return f"it {times_as(ratio.value, measure)}{interval}"


def bar(series: Series, version: str) -> str:
    """Return a release's bar in the chart. Bars start at zero, so their lengths are comparable."""
    share = series.levels[version].value / max(other.value for other in series.levels.values())
    return f"{'#' * math.ceil(_BAR * share):<{_BAR}}"


def drift(series: Series, span: Span) -> str:
    """Describe a gradual change that has no single step."""
    where = f"from {series.package} {span.before} to {span.after}"
    return f"a drift {where}, with no one step: {change(span.ratio, series.measure)}"


def noise(series: Series, span: Span) -> str:
    """Describe a range whose measurements are too noisy to show whether there is a step."""
    where = f"between {series.package} {span.before} and {span.after}"
    return f"too noisy to tell {where} (a ratio of {span.ratio.low:.2f} to {span.ratio.high:.2f})"


def without_steps(series: Series) -> str:
    """Return the headline for a series in which no step was found."""
    if series.drifts:
        return "; ".join(drift(series, span) for span in series.drifts)
    if series.noisy:
        first, *others = series.noisy
        return noise(series, first) + (f", and {len(others)} more" if others else "")
    if not series.levels:
        reasons = list(series.unmeasured.values())
        why = f": {reasons[-1]}" if reasons else ""
        return f"cannot tell, as fewer than two {series.package} releases have a measure{why}"
    oldest, *_, newest = series.levels
    releases = f"{len(series.levels)} {series.package} releases ({oldest} to {newest})"
    measure = series.measure
    return f"no step of {measure.threshold:g} times or more in {name_of(measure)}, on {releases}"


def series_notes(series: Series) -> Iterator[str]:
    """Yield notes on the drift and noise that the headline omits, and advice on measuring."""
    measure = series.measure
    yield from (drift(series, span) for span in series.drifts if series.steps)
    if series.steps or series.drifts or series.noisy[1:]:
        yield from (noise(series, span) for span in series.noisy)
    if series.noisy:
        yield "a quieter machine, a longer script or a larger --threshold may tell"
    if (
        measure.what == TIME
        and series.levels
        and all(e.value <= SHORTEST for e in series.levels.values())
    ):
        yield "it takes too little time to measure; --count-imports times its imports too"


def method(measure: Measure) -> str:
    """Describe what was measured, and how."""
    imports = (
        f", {'with' if measure.count_imports else 'without'} imports"
        if measure.what == TIME
        else ""
    )
    return (
        f"{name_of(measure)}{imports}; 99% intervals; steps of {measure.threshold:g} times or more"
    )
