"""A measure in words: its values, its ratios, and a chart of it."""

import math
from collections.abc import Iterator

from matrix.core.measure import MEMORY, SHORTEST, STAGES, TIME, Estimate, Measure, Series, Span
from matrix.core.utils.text import size

_BAR = 24


def name_of(measure: Measure) -> str:
    names = {
        TIME: "time",
        MEMORY: "peak memory",
        **{each: each.replace("-", " ") for each in STAGES},
    }
    return names.get(measure.what, "the printed number")


def amount(value: float, measure: Measure) -> str:
    if measure.what == MEMORY:
        return size(value)
    if measure.what != TIME and measure.what not in STAGES:
        return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    return (
        f"{value:,.0f} s"
        if value >= 100
        else f"{value:.3g} s"
        if value >= 1
        else f"{value * 1000:.3g} ms"
    )


def level(found: Estimate, measure: Measure) -> str:
    """With its interval."""
    low, high = (amount(each, measure) for each in (found.low, found.high))
    return amount(found.value, measure) + (f" ({low} to {high})" if low != high else "")


def change(ratio: Estimate, measure: Measure) -> str:
    """
    >>> change(Estimate(0.25, 0.2, 0.3, 5), Measure(what="time"))
    'time falls 4 times (3.33 to 5)'
    """
    numbers = (
        (ratio.value, ratio.low, ratio.high)
        if ratio.value >= 1
        else (1 / ratio.value, 1 / ratio.high, 1 / ratio.low)
    )
    value, low, high = (f"{each:.0f}" if each >= 100 else f"{each:.3g}" for each in numbers)
    interval = f" ({low} to {high})" if low != high else ""
    return f"{name_of(measure)} {'rises' if ratio.value >= 1 else 'falls'} {value} times{interval}"


def bar(series: Series, version: str) -> str:
    """From zero, so that its length is its value."""
    share = series.levels[version].value / max(each.value for each in series.levels.values())
    return f"{'#' * math.ceil(_BAR * share):<{_BAR}}"


def drift(series: Series, span: Span) -> str:
    where = f"from {series.package} {span.before} to {span.after}"
    return f"a drift {where}, with no one step: {change(span.ratio, series.measure)}"


def noise(series: Series, span: Span) -> str:
    where = f"between {series.package} {span.before} and {span.after}"
    return f"too noisy to tell {where} (a ratio of {span.ratio.low:.2f} to {span.ratio.high:.2f})"


def without_steps(series: Series) -> str:
    if series.drifts:
        return "; ".join(drift(series, each) for each in series.drifts)
    if series.noisy:
        first, *others = series.noisy
        return noise(series, first) + (f", and {len(others)} more" if others else "")
    if not series.levels:
        why = "".join(f": {each}" for each in list(series.unmeasured.values())[-1:])
        return f"cannot tell, as fewer than two {series.package} releases have a measure{why}"
    oldest, *_, newest = series.levels
    releases = f"{len(series.levels)} {series.package} releases ({oldest} to {newest})"
    measure = series.measure
    return f"no step of {measure.threshold:g} times or more in {name_of(measure)}, on {releases}"


def series_notes(series: Series) -> Iterator[str]:
    measure = series.measure
    yield from (drift(series, each) for each in series.drifts if series.steps)
    if series.steps or series.drifts or series.noisy[1:]:
        yield from (noise(series, each) for each in series.noisy)
    if series.noisy:
        yield "a quieter machine, a longer script or a larger --threshold may tell"
    if (
        measure.what == TIME
        and series.levels
        and all(e.value <= SHORTEST for e in series.levels.values())
    ):
        yield "it takes too little time to measure; --count-imports times its imports too"


def method(measure: Measure) -> str:
    imports = (
        f", {'with' if measure.count_imports else 'without'} imports"
        if measure.what == TIME
        else ""
    )
    return (
        f"{name_of(measure)}{imports}; 99% intervals; steps of {measure.threshold:g} times or more"
    )
