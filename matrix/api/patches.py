"""`matrix try`: run repros with and without a patch, and compare the results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Unpack

from packaging.utils import canonicalize_name
from rich.text import Text

from matrix.api.grid import chosen_grid
from matrix.builds.cherry_pick import is_shipped
from matrix.builds.patch import Patch
from matrix.builds.patch_comparison import PatchComparison, compare_on_grid
from matrix.core import ecosystem
from matrix.core.lock import Lock, Resolution
from matrix.core.utils.files import read_input
from matrix.core.versions import package_name
from matrix.engine.session import Options, Session, StrPath
from matrix.envs.overlay import Overlay, overlaid
from matrix.errors import InputError
from matrix.render.export import record
from matrix.render.tried import tried_json, tried_lines
from matrix.subjects.loader import restore


class Tried:
    """The effect of a patch. Each list holds patched cells, in the form of `matrix show --json`."""

    def __init__(self, name: str, pairs: Sequence[PatchComparison], notes: Sequence[str]) -> None:
        self._shown = name, pairs, notes
        self.fixed, self.broke, self.changed = (
            [record(pair.patched) for pair in pairs if pair.kind == kind]
            for kind in ("fixed", "broke", "changed")
        )
        self.untestable = [record(pair.patched) for pair in pairs if pair.untestable]
        """The cells that a machine fault, the sandbox or a kill kept from being compared."""
        self.notes: tuple[str, ...] = tuple(notes)
        """Notes on what was skipped: native hunks, and releases that the patch does not fit."""

    def json(self) -> str:
        return tried_json(self.fixed, self.broke, self.changed, self.untestable)

    def __rich__(self) -> Text:
        return Text("\n").join(tried_lines(*self._shown))

    def __str__(self) -> str:
        return self.__rich__().plain


class _Patcher:
    """Apply one patch to each lock that contains its package, and record what did not apply."""

    def __init__(self, session: Session, patch: Patch, package: str) -> None:
        self._session, self._patch, self._package = session, patch, package
        self.refused: dict[str, InputError] = {}
        self.left_out: set[str] = set()
        self._overlays: dict[str, Overlay] = {}

    def __call__(self, resolution: Resolution) -> Resolution | None:
        lock = resolution.lock
        if not lock or not (package := self._package_in(lock)):
            return None
        where = f"{package} {lock.labelled[package]}"
        if where not in self._overlays and where not in self.refused:
            wheel = self._session.environments.python_files(resolution, package)
            self.left_out.update(self._patch.left_out(wheel))
            try:
                self._overlays[where] = self._patch.applied(wheel, where)
            except InputError as error:
                self.refused[where] = error
        if not (overlay := self._overlays.get(where)):
            return None
        return replace(resolution, lock=overlaid(self._session.artifacts, lock, package, overlay))

    def _package_in(self, lock: Lock) -> str | None:
        """Return the package to patch, or None if the lock lacks it.

        Unless --package names it, it is the first known import name in a changed file's path.
        """
        paths = (change.path for change in self._patch.changes if change.path.endswith(".py"))
        parts = (
            part for path in filter(is_shipped, paths) for part in PurePosixPath(path[:-3]).parts
        )
        names = (ecosystem.IMPORTS.get(part, [canonicalize_name(part)])[0] for part in parts)
        known = ecosystem.PACKAGES | lock.packages.keys()
        package = self._package or next((name for name in names if name in known), None)
        return package if package in lock.packages else None


def try_patch(
    patch: StrPath,
    repros: StrPath | Sequence[StrPath] = (),
    *,
    package: str | None = None,
    pins: Mapping[str, str | Sequence[str]] | None = None,
    sample: int | None = None,
    shipped: bool = False,
    tags: Sequence[str] = (),
    without: Sequence[str] = (),
    **options: Unpack[Options],
) -> Tried:
    """Run the repros with and without a patch, given as a diff or a `git format-patch` mail."""
    with Session(options) as session:
        session.job_runner.settings.require_sandbox()
        diff = Patch(read_input(Path(patch)), Path(patch).name)
        patcher = _Patcher(session, diff, package_name(package, "--package") if package else "")
        grid, subjects = chosen_grid(session, repros, pins, sample, shipped, tags, without)
        pairs = compare_on_grid(session, grid, subjects, patcher, restore)
    if not pairs and patcher.refused:
        raise next(iter(patcher.refused.values()))
    if not pairs:
        native = ""
        if diff.native:
            native = f", and its native hunks take a build ({', '.join(diff.native[:5])})"
        raise InputError(
            f"{diff.name} changes no Python of a package that these repros use{native}; "
            "name its package with --package, or build a wheel and use `matrix run --find-links`"
        )
    notes = [f"not applied, as it takes a build: {hunk}" for hunk in diff.native]
    notes += [
        f"not applied, as it is not the package's Python: {p}" for p in sorted(patcher.left_out)
    ]
    return Tried(diff.name, pairs, [*notes, *map(str, patcher.refused.values())])
