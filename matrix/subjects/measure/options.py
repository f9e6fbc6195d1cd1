"""Validate the `measure` option and its related keys, from a header or from flags."""

from dataclasses import replace

from matrix.core.measure import Measure
from matrix.core.utils.toml_tables import checked_pattern
from matrix.errors import InputError

KEYS = ("measure", "higher_is_better", "count_imports", "threshold")


def measure_of(
    written: Measure | None,
    where: str,
    measure: str | None = None,
    higher_is_better: bool = False,
    count_imports: bool = False,
    threshold: float | None = None,
) -> Measure | None:
    """Return the header's measure, `written`, with the given options applied.

    `where` goes before an option's name in error messages, as `--` does for a flag.
    """
    if measure and (not written or measure != written.what):
        written = Measure(what=checked_pattern(measure, f"{where}measure"))
    if not written:
        if higher_is_better or count_imports or threshold is not None:
            raise InputError(f"{where}measure is missing; it says what the others are about")
        return None
    if threshold is not None and not 1 < threshold < 10**6:
        raise InputError(f"{where}threshold: {threshold:g} is no ratio above 1; write 1.1 for 10%")
    return replace(
        written,
        higher_is_better=higher_is_better or written.higher_is_better,
        count_imports=count_imports or written.count_imports,
        threshold=threshold or written.threshold,
    )
