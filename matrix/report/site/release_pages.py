"""A page for each release, and the data behind the upgrade view."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from matrix.lock import spell, version_key
from matrix.report.cells import Cell, View
from matrix.report.changes import Finding, lines
from matrix.report.site.output import Output, slug

# One letter for each release in a row of the upgrade view. assets/upgrade.js reads them back.
_LETTERS = {
    "pass": "p",
    "bug": "b",
    "flaky": "f",
    "other": "o",
    "untestable": "u",
    "works": "W",
    "wrong result": "R",
    "crash": "C",
    "error": "E",
    "unsupported": "U",
    "not tested": "N",
}


@dataclass(kw_only=True)
class ReleasePage:
    package: str
    version: str
    cells: list[Cell] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Those whose range ends here, or at a pre-release of this release and that still hold."""

    @property
    def path(self) -> str:
        return f"releases/{slug(f'{self.package}-{self.version}')}.html"

    def count(self, kind: str) -> int:
        return len({finding.after.label for finding in self._own(kind)})

    def certain(self, kind: str) -> bool:
        """Whether all of those came with this very release."""
        found = (finding.transition for finding in self._own(kind))
        return all(each.adjacent and each.blame.status == "confirmed" for each in found)

    def _own(self, kind: str) -> list[Finding]:
        return [f for f in self.findings if f.transition.kind == kind and not f.transition.innocent]


def collect_releases(
    cells: Sequence[Cell], found: Sequence[Finding]
) -> dict[str, list[ReleasePage]]:
    """By package, newest first."""
    pages: dict[tuple[str, str], ReleasePage] = {}
    for cell in cells:
        for key in cell.setting.pins.items():
            if key not in pages:
                pages[key] = ReleasePage(package=key[0], version=key[1])
            pages[key].cells.append(cell)
    for finding in found:
        package, after = finding.transition.package, finding.transition.after
        pages[package, after].findings.append(finding)
        for cell in finding.since[1:]:
            version = cell.setting.pins[package]
            if version_key(version) == version_key(version_key(after).base_version):
                pages[package, version].findings.append(replace(finding, after=cell))
    by_package: dict[str, list[ReleasePage]] = {}
    for key in sorted(pages, key=lambda key: version_key(key[1]), reverse=True):
        by_package.setdefault(key[0], []).append(pages[key])
    return by_package


def write_release(out: Output, page: ReleasePage, siblings: Sequence[ReleasePage]) -> None:
    failing: dict[View, dict[tuple[str, str], Cell]] = {}
    passing: dict[View, set[str]] = {}
    for cell in page.cells:
        if not cell.outcome:
            view = cell.setting.view
            passing.setdefault(view, set()).update([cell.label] * (cell.state == "pass"))
            if cell.state != "pass":
                failing.setdefault(view, {}).setdefault((cell.state, cell.label), cell)
    views = [
        (view, [cell for _, cell in sorted(failing.get(view, {}).items())], len(passing[view]))
        for view in sorted(passing)
    ]
    older = siblings[siblings.index(page) + 1 :]
    out.page(page.path, "release.html", page=page, siblings=siblings, older=older, views=views)


class Upgrades:
    """For each package and view, the rows in which an upgrade can matter."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, View], list[tuple[Cell, str, dict[str, str], list[Any]]]] = {}

    def add(self, cells: Sequence[Cell], found: Sequence[Finding]) -> None:
        elsewhere = [f for f in found if f.transition.blame.status == "elsewhere"]
        for line in lines(cells):
            cell = line.cell
            states = {v: _LETTERS[c.outcome or c.state] for v, (c, _) in line.points.items()}
            causes = [
                [f.transition.before, f.transition.after, " and ".join(f.transition.blame.cause)]
                for f in elsewhere
                if (f.transition.package, f.after.case, f.view)
                == (line.package, cell.case, cell.setting.view)
            ]
            rows = self._rows.setdefault((line.package, cell.setting.view), [])
            if not cell.outcome or len(set(states.values())) > 1:
                rows.append((cell, spell(line.others), states, causes))

    def write(self, out: Output, order: Sequence[str]) -> list[dict[str, Any]]:
        """Scripts rather than JSON, as a page opened from a file may not fetch."""
        choices = []
        for package, view in sorted(
            self._rows, key=lambda key: (order.index(key[0]), key[1].mode, key[1])
        ):
            rows = self._rows[package, view]
            versions = sorted({v for _, _, states, _ in rows for v in states}, key=version_key)
            if not versions:
                continue
            key = slug(f"{package}-{view.platform}-{view.mode}")
            pages = sorted({(cell.repro.name, cell.repro.suite) for cell, *_ in rows})
            numbers = {name: number for number, (name, _) in enumerate(pages)}
            data = {
                "versions": versions,
                "repros": [
                    [name, f"{'operators' if suite else 'repros'}/{slug(name)}.html"]
                    for name, suite in pages
                ],
                "rows": [
                    [
                        numbers[cell.repro.name],
                        cell.case,
                        others,
                        "".join(states.get(v, "-") for v in versions),
                        causes,
                    ]
                    for cell, others, states, causes in rows
                ],
            }
            text = json.dumps(data, separators=(",", ":"))
            out.write(f"data/upgrade-{key}.js", f"showUpgrades({json.dumps(key)},{text});\n")
            choices.append({"key": key, "package": package, "view": view})
        return choices
