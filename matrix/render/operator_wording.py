"""Say whether an operator works, on what condition and since when, in the counts of its table."""

from matrix.core.utils.text import joined, plural
from matrix.grid.operators import Ability
from matrix.judge.outcome import Outcome

DOES: dict[Outcome, tuple[str, str]] = {
    "works": ("works", "work"),
    "wrong result": ("gives a wrong result", "give a wrong result"),
    "crash": ("crashes", "crash"),
    "wrong optional output": (
        "is wrong only in an optional output",
        "are wrong only in an optional output",
    ),
    "error": ("raises an error", "raise an error"),
    "unsupported": ("is refused", "are refused"),
    "rounding difference": ("differs only by rounding", "differ only by rounding"),
    "not tested": ("could not be run", "could not be run"),
}
"""What one test with each outcome does, and what several do."""


def counted(count: int, outcome: Outcome) -> str:
    return f"{count:,} {DOES[outcome][count != 1]}"


def verb(ability: Ability, bugs: int = 0) -> str:
    """Say how well the operator works. `bugs` counts its known bugs that show on this release."""
    if not ability.tested:
        return "could not be tested"
    if not ability.working:
        return "does not work"
    flawed = bugs or any(
        ability.faults[name] for name in ("wrong result", "wrong optional output", "crash")
    )
    return "works" if ability.working == ability.tested and not flawed else "partly works"


def briefly(ability: Ability, bugs: int = 0) -> str:
    """Say in a few words whether the operator works, and on what condition."""
    said = joined(verb(ability, bugs), ability.condition, by=" when ")
    return joined(said, plural(bugs, "known bug") if bugs else "", by="; ")


def sentence(operator: str, package: str, ability: Ability, bugs: int = 0) -> str:
    """Return the answer on an operator: what its tests do, its known bugs, and since when."""
    where = f"{operator} {verb(ability, bugs)} on {package} {ability.version}"
    counts = [counted(ability.faults[name], name) for name in DOES if ability.faults[name]]
    total = ability.faults.total()
    only = DOES[next(name for name in DOES if ability.faults[name])][0] if total == 1 else ""
    parts = [
        joined(where, ability.condition, by=" when "),
        f"Its only test {only}" if only else f"Of its {total:,} tests, {', '.join(counts)}",
    ]
    if bugs:
        parts.append(f"It has {plural(bugs, 'known bug')} on this release")
    if ability.working and ability.before:
        earlier, worked = ability.before
        parts.append(f"It {'did less' if worked else 'did not work'} on {earlier}")
        if ability.since != ability.version:
            parts[-1] += f", and has been as it is now since {ability.since}"
    elif ability.working and ability.since != ability.version:
        parts.append(f"It worked already on {ability.since}, the oldest release tested")
    if ability.lost:
        parts.append(f"Some tests that worked on {ability.lost} no longer do")
    return f"{'. '.join(parts)}."
