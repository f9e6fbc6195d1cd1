"""Show one model across runtimes, with each release's outcome, largest error and latency."""

import math
from collections.abc import Iterator, Sequence

from rich.text import Text

from matrix.core.measure import Estimate
from matrix.core.utils.text import joined, plural
from matrix.grid.cells import View
from matrix.grid.models import RuntimeResult
from matrix.render.columns import columns
from matrix.render.logs import printable

_STYLES = {"works": "green", "not tested": "dim"}


def runtime_lines(key: tuple[str, View], results: Sequence[RuntimeResult]) -> Iterator[Text]:
    """Yield a model's table, with a row for each release of each runtime."""
    model, view = key
    yield Text(printable(f"{model}: {headline(results)}"), "bold")
    timed = any(each.latency for each in results)
    heads = ["runtime", "release", "outcome", "largest error", *["latency"] * timed]
    rows: list[list[str | Text]] = [[Text(head, "bold") for head in heads]]
    for each in results:
        rows.append(
            [
                each.cell.repro.package,
                joined(each.version, each.condition, by=" with "),
                Text(each.outcome, _STYLES.get(each.outcome, "bold red")),
                error_size(each.cell.largest_error),
                *[latency(each.latency)] * timed,
                Text(printable(each.cell.judgement.summary), "dim"),
            ]
        )
    yield from columns(rows, indent=2)
    for line in (*footnotes(results), str(view)):
        yield Text(printable(f"  {line}"), "dim")


def headline(results: Sequence[RuntimeResult]) -> str:
    working = sum(each.outcome == "works" for each in results)
    return f"works on {working} of {plural(len(results), 'release')} tested"


def footnotes(results: Sequence[RuntimeResult]) -> Iterator[str]:
    """Yield what the results were compared with, and what they ran on."""
    references: dict[str, dict[str, None]] = {}
    for each in results:
        references.setdefault(each.cell.subject.traits.reference, {})[each.cell.repro.package] = (
            None
        )
    for reference, packages in references.items():
        whose = f" for {', '.join(packages)}" if len(references) > 1 else ""
        yield f"reference{whose}: {reference}"
    if any(each.latency for each in results):
        yield "latency: the median of repeated inferences on one thread, with no tuning"
    cpus: dict[str, list[str]] = {}
    for each in results:
        for cpu in each.cell.judgement.cpus:
            cpus.setdefault(cpu, []).append(f"{each.cell.repro.package} {each.version}")
    for cpu, releases in cpus.items():
        yield (
            f"CPU of {', '.join(releases)}: {cpu}"
            if len(cpus) > 1
            else f"CPU: {cpu.rpartition(' (')[0] or cpu}"
        )


def error_size(error: float | None) -> str:
    if error is None:
        return "-"
    return "NaN or infinite" if math.isinf(error) else f"{error:.2g}"


def latency(seconds: Estimate | None) -> str:
    if not seconds:
        return "-"
    return f"{seconds.value:.3g} s" if seconds.value >= 1 else f"{1000 * seconds.value:.3g} ms"
