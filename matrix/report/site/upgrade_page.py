"""The upgrade view. Its script is handed every pair of releases, already compared."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import msgspec

from matrix.grid.cells import View
from matrix.grid.upgrades import Shift, Upgrades
from matrix.plumbing.text import joined
from matrix.report.site.output import Output, slug


def write_upgrades(
    out: Output, upgrades: Mapping[tuple[str, View], Upgrades], order: Sequence[str]
) -> list[dict[str, Any]]:
    """Scripts rather than JSON, as a page opened from a file may not fetch."""
    choices = []
    for package, view in sorted(upgrades, key=lambda k: (order.index(k[0]), k[1].mode, k[1])):
        key = slug(f"{package}-{view.platform}-{view.mode}")
        data = msgspec.json.encode([key, _data(upgrades[package, view])]).decode()
        out.write(f"data/upgrade-{key}.js", f"showUpgrades(...{data});\n")
        choices.append({"key": key, "package": package, "view": view})
    return choices


def _data(upgrades: Upgrades) -> dict[str, Any]:
    """Many pairs share an item, so each is written once, and a pair lists their numbers."""
    items: dict[tuple[str, ...], int] = {}
    pairs = {}
    for old, new in permutations(upgrades.versions, 2):
        shifts, uncompared = upgrades.between(old, new)
        numbers = [items.setdefault(_item(shift), len(items)) for shift in shifts]
        pairs[f"{old} {new}"] = numbers, uncompared
    return {"versions": upgrades.versions, "items": list(items), "pairs": pairs}


def _item(shift: Shift) -> tuple[str, ...]:
    effect, before, after, pins, causes = shift
    page = f"{'operators' if after.outcome else 'repros'}/{slug(after.repro.name)}.html"
    cause = f"caused by {', '.join(causes)}" if causes else ""
    only = f"with {joined(*pins, by=' or ')}" if any(pins) else ""
    states = (cell.outcome or cell.state for cell in (before, after))
    return effect, after.label, page, *states, joined(cause, only, by="; ")
