"""The cells and the transitions of each release."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from matrix.grid.cells import Cell
from matrix.grid.changes import GridTransition
from matrix.model.versions import version_key


@dataclass(kw_only=True)
class TestedRelease:
    package: str
    version: str
    cells: list[Cell] = field(default_factory=list)
    changes: list[GridTransition] = field(default_factory=list)
    """Those whose range ends here, or at a pre-release of this release and that still hold."""

    def count(self, kind: str) -> int:
        return len({change.after.label for change in self._own(kind)})

    def certain(self, kind: str) -> bool:
        """Whether all of those came with this very release."""
        found = (change.transition for change in self._own(kind))
        return all(each.adjacent and each.blame.status == "confirmed" for each in found)

    def _own(self, kind: str) -> list[GridTransition]:
        return [f for f in self.changes if f.transition.kind == kind and not f.transition.innocent]


def collect_releases(
    cells: Sequence[Cell], found: Sequence[GridTransition]
) -> dict[str, list[TestedRelease]]:
    """By package, newest first."""
    pages: dict[tuple[str, str], TestedRelease] = {}
    for cell in cells:
        for key in cell.setup.pins.items():
            if key not in pages:
                pages[key] = TestedRelease(package=key[0], version=key[1])
            pages[key].cells.append(cell)
    for change in found:
        package, after = change.transition.package, change.transition.after
        pages[package, after].changes.append(change)
        for cell in change.since[1:]:
            version = cell.setup.pins[package]
            if version_key(version) == version_key(version_key(after).base_version):
                pages[package, version].changes.append(replace(change, after=cell))
    by_package: dict[str, list[TestedRelease]] = {}
    for key in sorted(pages, key=lambda key: version_key(key[1]), reverse=True):
        by_package.setdefault(key[0], []).append(pages[key])
    return by_package
