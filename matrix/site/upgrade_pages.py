"""Write a page for each release, and a page that compares any two. Both show `upgrade_lists`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, permutations
from typing import NamedTuple

from matrix.core.findings import Comparison
from matrix.core.utils.text import joined, plural, some_of
from matrix.core.versions import format_versions, version_key
from matrix.grid.cells import Cell
from matrix.grid.rows import worst_first
from matrix.grid.upgrades import Effect, Shift, Upgrades
from matrix.render.wording import what_fails
from matrix.site.output import Output, page_of, release_path, slug

_WORDS = {
    Effect.BROKE: "broke",
    Effect.NOW_WRONG: "went from an error to a silent wrong result",
    Effect.WORSE: "got slower or used more memory",
    Effect.FIXED: "got fixed",
    Effect.BETTER: "got faster or used less memory",
    Effect.PERHAPS_BROKE: "may have broken",
    Effect.PERHAPS_FIXED: "may have been fixed",
    Effect.BROKE_ELSEWHERE: "broke because of another package",
    Effect.FIXED_ELSEWHERE: "got fixed by another package",
    Effect.CHANGED: "changed without a clear break or fix",
    "stays": "failed on both",
    "untested": "could not be compared",
    "passes": "passed on both",
}
_ALWAYS_OPEN = {Effect.BROKE, Effect.NOW_WRONG, Effect.WORSE}
_SHORT_LIST = 8
_DID = {
    "pass": ("passed", "passes"),
    "works": ("worked", "works"),
    "bug": ("showed the bug", "shows the bug"),
    "flaky": ("showed the bug at times", "shows the bug at times"),
    "other": ("failed for another reason", "fails for another reason"),
    "wrong result": ("gave a wrong result", "gives a wrong result"),
    "wrong optional output": ("gave a wrong optional output", "gives a wrong optional output"),
    "crash": ("crashed", "crashes"),
    "error": ("raised an error", "raises an error"),
    "unsupported": ("was refused as unsupported", "is refused as unsupported"),
}
_UNKNOWN = ("was not tested", "is not tested")


class Item(NamedTuple):
    """One bug, or the cases of one operator that changed alike."""

    title: str
    page: str
    cases: int
    notes: tuple[str, ...]


class UpgradeList(NamedTuple):
    """The bugs and operator tests on which an upgrade has one effect."""

    id: str
    words: str
    cases: int
    is_open: bool
    shared: str
    """What holds for every item, and so is said once."""
    items: list[Item]


def upgrade_lists(upgrades: Upgrades, old: str, new: str) -> list[UpgradeList]:
    """Return the lists of an upgrade. Each bug and each test is in exactly one."""
    groups: dict[str, list[tuple[Cell, tuple[str, ...]]]] = {
        effect: [(shift.after, _notes(shift, old, new)) for shift in shifts]
        for effect, shifts in upgrades.between(old, new).items()
    }
    for name, cells in upgrades.unchanged(old, new).items():
        groups[name] = [(cell, ()) for cell in cells]
    return [_list(name, members) for name, members in groups.items() if members]


def headline(lists: Iterable[UpgradeList]) -> list[tuple[str, int, str]]:
    """Return the id, the count and the words of each list that tells of a change."""
    counts = {Effect.BROKE.value: 0, Effect.FIXED.value: 0} | {
        each.id: each.cases for each in lists
    }
    return [(e.value, counts[e], _WORDS[e]) for e in Effect if e in counts]


def _list(name: str, members: Sequence[tuple[Cell, tuple[str, ...]]]) -> UpgradeList:
    seen = Counter(note for _, notes in members for note in notes)
    shared = [note for note in seen if seen[note] == len(members) > 1]
    alike: dict[tuple[object, ...], list[Cell]] = {}
    for cell, notes in sorted(
        members, key=lambda each: (bool(each[0].outcome), each[0].title.lower())
    ):
        own = tuple(note for note in notes if note not in shared)
        alike.setdefault((cell.repro.name, cell.title, *own), []).append(cell)
    items = [
        Item(
            cells[0].title,
            page_of(cells[0]),
            len(cells),
            (*_cases(cells, name), *map(str, key[2:])),
        )
        for key, cells in alike.items()
    ]
    is_open = name in _ALWAYS_OPEN or (name in set(Effect) and len(items) <= _SHORT_LIST)
    return UpgradeList(str(name), _WORDS[name], len(members), is_open, "; ".join(shared), items)


def _cases(cells: Sequence[Cell], list_name: str) -> Iterator[str]:
    if cells[0].outcome:
        names = [cell.case or "" for cell in cells] if list_name in set(Effect) else []
        yield joined(plural(len(cells), "test"), some_of(names, 2), by=": ")


def _notes(shift: Shift, old: str, new: str) -> tuple[str, ...]:
    change, before, after = shift
    transition = change.transition
    if transition.ratio:
        undone = "this is undone: " if before is change.after else ""
        what = undone + what_fails(transition)
    elif before.shown == after.shown:
        what = "it fails with another error"
    else:
        was, now = _DID.get(before.shown, _UNKNOWN)[0], _DID.get(after.shown, _UNKNOWN)[1]
        what = f"it {was}, and now {now}"
    is_whole = {transition.before, transition.after} == {old, new}
    cause = {
        "confirmed": "",
        "elsewhere": f"the cause is {' and '.join(transition.blame.cause)}",
        "unknown": "other packages changed too, and may be the cause",
    }[transition.blame.status]
    notes = [
        what,
        "" if is_whole else f"it changed between {transition.before} and {transition.after}",
        "" if after.outcome or not change.others else f"seen with {format_versions(change.others)}",
        "the two releases ran on different CPUs" if transition.blame.cpus else cause,
    ]
    return tuple(filter(None, notes))


def view_key(upgrades: Upgrades) -> str:
    """Return a name for one package in one view that is safe to use in a path."""
    return slug(f"{upgrades.package}-{upgrades.view.platform}-{upgrades.view.mode}")


def list_anchor(upgrades: Upgrades, old: str, effect: str) -> str:
    """Return the anchor, on a release's page, of the list of one effect since `old`."""
    return f"{effect}-since-{slug(old)}-{upgrades.view.platform}-{upgrades.view.mode}"


def write_upgrades(
    out: Output, all_upgrades: Sequence[Upgrades], comparisons: Sequence[Comparison]
) -> None:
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
                    (v, *_repros(package, v.cells[version])) for v in views if version in v.cells
                ],
                comparisons=[c for c in comparisons if (c.package, c.new) == (package, version)],
            )
    comparable = [view for view in all_upgrades if view.versions[1:]]
    for upgrades in comparable:
        key = view_key(upgrades)
        out.script(f"data/upgrade-{key}.js", "showUpgrades", key, _data(upgrades))
    out.page("upgrade.html", "upgrade.html", comparable=comparable, comparisons=comparisons)


def _repros(package: str, cells: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    """Return the worst cell of each of a package's repros, as those that fail and that pass."""
    own = (c for c in cells if not c.outcome and not c.case and c.repro.package == package)
    by_name = {cell.label: cell for cell in sorted(own, key=worst_first, reverse=True)}
    worst = [by_name[name] for name in sorted(by_name)]
    return [c for c in worst if c.state != "pass"], [c for c in worst if c.state == "pass"]


def _data(upgrades: Upgrades) -> dict[str, object]:
    """Return the data for the comparison page, with every pair of releases already compared.

    Many pairs share an item, so a pair lists only indexes into `items`.
    """
    items: dict[Item, int] = {}
    pairs = {}
    for old, new in permutations(upgrades.versions, 2):
        lists = upgrade_lists(upgrades, old, new)
        indexed = [
            (*each[:-1], [items.setdefault(x, len(items)) for x in each.items]) for each in lists
        ]
        pairs[f"{old} {new}"] = headline(lists), indexed
    newest = upgrades.newest if upgrades.baselines(upgrades.newest) else upgrades.versions[-1]
    return {
        "package": upgrades.package,
        "versions": upgrades.versions,
        "first": {"from": upgrades.baselines(newest)[-1], "to": newest},
        "items": list(items),
        "pairs": pairs,
    }
