"""Whether an operator works, on what condition and since when, in one sentence."""

from matrix.core.utils.text import joined, plural
from matrix.grid.operators import Ability
from matrix.judge.outcome import Outcome

_FAULTS: dict[Outcome, str] = {
    "wrong result": "a wrong result",
    "crash": "a crash",
    "wrong optional output": "a wrong optional output, with the main one right,",
}


def verb(able: Ability) -> str:
    if not able.tested:
        return "could not be tested"
    if not able.working:
        return "does not work"
    return "works" if able.working == able.tested else "partly works"


def briefly(able: Ability) -> str:
    return joined(verb(able), able.condition, by=" when ")


def sentence(operator: str, package: str, able: Ability) -> str:
    text = joined(
        f"{operator} {verb(able)} on {package} {able.version}", able.condition, by=" when "
    )
    if able.tested:
        otherwise = (
            f" in that form, and {able.otherwise or 'none'} otherwise" if able.condition else ""
        )
        text += f" ({able.working} of {plural(able.tested, 'case')}{otherwise})"
    if able.working and able.before:  # a release between the two may have brought it
        earlier, worked = able.before
        text += f", and has since {able.since} at the latest ({earlier} managed {worked or 'none'})"
    elif able.working and able.since != able.version:
        text += f", and has since {able.since}, the oldest release tested"
    seen = [
        f"{fault} in {plural(able.faults[outcome], 'case')}"
        for outcome, fault in _FAULTS.items()
        if able.faults[outcome]
    ]
    gives = (
        f"{'over both forms ' if able.condition else ''}it gives {' and '.join(seen)}"
        if seen
        else ""
    )
    lost = f"some of what worked on {able.lost} no longer does" if able.lost else ""
    return f"{joined(text, gives, lost, by='; ')}."
