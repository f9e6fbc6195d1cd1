"""Which stored observations still hold under other limits. Pure."""

from collections.abc import Iterable

from matrix.model.observation import Observation


def standing(
    observations: Iterable[Observation], timeout: float, settings: str | None = None
) -> list[Observation]:
    """The stored observations that a reader goes by.

    Those made under `settings` come first, then those with no variables passed, then the newest.
    Of these, it takes the ones that hold under `timeout`, or else under the longest limit tried.
    """
    ordered = sorted(observations, key=lambda each: each.time)
    if len(ordered) < 2:
        return ordered
    best = max(reversed(ordered), key=lambda each: (each.settings == settings, not each.variables))
    alike = [each for each in ordered if each.settings == best.settings]
    memory_limit = max(each.memory_limit for each in alike)
    for limit in (timeout, max(each.timeout for each in alike)):
        if held := [each for each in alike if each.holds_under(limit, memory_limit)]:
            return held
    return alike[-1:]
