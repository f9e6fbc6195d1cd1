"""Write a page for each release, and a page that compares any two. Both show `Upgrades.between`."""

from collections.abc import Iterator, Sequence
from itertools import groupby, permutations
from typing import NamedTuple

from matrix.core.utils.text import joined
from matrix.core.versions import format_versions, version_key
from matrix.grid.cells import Cell
from matrix.grid.rows import worst_first
from matrix.grid.upgrades import Effect, Shift, Upgrades
from matrix.render.wording import what_fails
from matrix.site.output import Output, operator_path, release_path, repro_path, slug
from matrix.site.runs import state_of

TITLES = {
    Effect.BROKE: "Broke",
    Effect.FIXED: "Fixed",
    Effect.PERHAPS_BROKE: "May have broken: not tested closely enough to tell",
    Effect.PERHAPS_FIXED: "May have been fixed: not tested closely enough to tell",
    Effect.BROKE_ELSEWHERE: "Broke because of another package",
    Effect.FIXED_ELSEWHERE: "Fixed by another package",
    Effect.WORSE: "Measures worse",
    Effect.BETTER: "Measures better",
    Effect.CHANGED: "Fails differently, or cannot tell",
}
_UNCHANGED = {"stays": "Stays broken", "untested": "Not tested on both"}


class Item(NamedTuple):
    """One repro or case in a list of what an upgrade changes."""

    label: str
    page: str
    states: tuple[str, ...] = ()
    note: str = ""


def view_key(upgrades: Upgrades) -> str:
    """Return a name for one package in one view that is safe to use in a path."""
    return slug(f"{upgrades.package}-{upgrades.view.platform}-{upgrades.view.mode}")


def list_anchor(upgrades: Upgrades, old: str, effect: str) -> str:
    """Return the anchor, on a release's page, of the list of one effect since `old`."""
    return f"{effect}-since-{slug(old)}-{upgrades.view.platform}-{upgrades.view.mode}"


def write_upgrades(out: Output, all_upgrades: Sequence[Upgrades]) -> None:
    for package, group in groupby(all_upgrades, key=lambda view: view.package):
        views = list(group)
        versions = sorted({v for view in views for v in view.versions}, key=version_key)
        for version in versions:
            out.page(
                release_path(package, version),
                "release.html",
                package=package,
                version=version,
                versions=versions,
                views=[
                    (view, *_repros(view.cells[version])) for view in views if version in view.cells
                ],
                titles=TITLES,
                item=_item,
            )
    comparable = [view for view in all_upgrades if view.versions[1:]]
    for upgrades in comparable:
        key = view_key(upgrades)
        out.script(f"data/upgrade-{key}.js", "showUpgrades", key, _data(upgrades))
    out.page("upgrade.html", "upgrade.html", comparable=comparable)


def _repros(cells: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    """Return each repro's worst cell, split into those that do not pass and those that do."""
    plain = sorted((cell for cell in cells if not cell.outcome), key=worst_first, reverse=True)
    worst = [cell for _, cell in sorted({cell.label: cell for cell in plain}.items())]
    return [c for c in worst if state_of(c) != "pass"], [c for c in worst if state_of(c) == "pass"]


def _data(upgrades: Upgrades) -> dict[str, object]:
    """Return the data for the comparison page, with every pair of releases already compared.

    Many pairs share an item, so a pair lists only indexes into `items`.
    """
    items: dict[Item, int] = {}
    pairs = {
        f"{old} {new}": {
            group: [items.setdefault(item, len(items)) for item in members]
            for group, members in _groups(upgrades, old, new)
            if members
        }
        for old, new in permutations(upgrades.versions, 2)
    }
    newest = upgrades.newest if upgrades.baselines(upgrades.newest) else upgrades.versions[-1]
    return {
        "versions": upgrades.versions,
        "first": {"from": upgrades.baselines(newest)[-1], "to": newest},
        "titles": {**{effect.value: title for effect, title in TITLES.items()}, **_UNCHANGED},
        "items": list(items),
        "pairs": pairs,
    }


def _groups(upgrades: Upgrades, old: str, new: str) -> Iterator[tuple[str, list[Item]]]:
    for effect, shifts in upgrades.between(old, new).items():
        yield effect.value, list(map(_item, shifts))
    for group, cells in zip(_UNCHANGED, upgrades.unchanged(old, new), strict=True):
        yield group, [Item(cell.label, repro_path(cell.repro)) for cell in cells]


def _item(shift: Shift) -> Item:
    change, before, after = shift
    transition = change.transition
    cause = {
        "confirmed": "",
        "elsewhere": f"caused by {' and '.join(transition.blame.cause)}",
        "unknown": "another package may be the cause",
    }[transition.blame.status]
    where = joined(
        f"between {transition.before} and {transition.after}",
        format_versions(change.others),
        by=", seen with ",
    )
    if transition.ratio:
        undone = "it undoes this: " if before is change.after else ""
        note = joined(f"{undone}{what_fails(transition)} {where}", cause, by="; ")
        return Item(after.label, repro_path(after.repro), note=note)
    page = operator_path(after.repro, after.operator) if after.outcome else repro_path(after.repro)
    return Item(
        after.label, page, (state_of(before), state_of(after)), joined(where, cause, by="; ")
    )
