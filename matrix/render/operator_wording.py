"""Say in one sentence whether an operator works, on what condition and since when."""

from matrix.core.utils.text import joined, plural
from matrix.grid.operators import Ability
from matrix.judge.outcome import Outcome

_FAULTS: dict[Outcome, str] = {
    "wrong result": "a wrong result",
    "crash": "a crash",
    "wrong optional output": "a wrong optional output, with the main one right,",
}


def verb(ability: Ability) -> str:
    if not ability.tested:
        return "could not be tested"
    if not ability.working:
        return "does not work"
    return "works" if ability.working == ability.tested else "partly works"


def briefly(ability: Ability) -> str:
    """Say in a few words whether the operator works, and on what condition."""
    return joined(verb(ability), ability.condition, by=" when ")


def sentence(operator: str, package: str, ability: Ability) -> str:
    """Return the full sentence on an operator: what works, since when, and what goes wrong."""
    text = joined(
        f"{operator} {verb(ability)} on {package} {ability.version}", ability.condition, by=" when "
    )
    if ability.tested:
        otherwise = (
            f" in that form, and {ability.otherwise or 'none'} otherwise"
            if ability.condition
            else ""
        )
        text += f" ({ability.working} of {plural(ability.tested, 'case')}{otherwise})"
    if ability.working and ability.before:  # An untested release between may have added it.
        earlier, worked = ability.before
        text += (
            f", and has since {ability.since} at the latest ({earlier} managed {worked or 'none'})"
        )
    elif ability.working and ability.since != ability.version:
        text += f", and has since {ability.since}, the oldest release tested"
    faults = [
        f"{fault} in {plural(ability.faults[outcome], 'case')}"
        for outcome, fault in _FAULTS.items()
        if ability.faults[outcome]
    ]
    scope = "over both forms " if ability.condition else ""
    gives = f"{scope}it gives {' and '.join(faults)}" if faults else ""
    lost = f"some of what worked on {ability.lost} no longer does" if ability.lost else ""
    return f"{joined(text, gives, lost, by='; ')}."
