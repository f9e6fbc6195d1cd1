"""Resolve a request to a lock, or to the reason why there is none."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from matrix.core.lock import Lock, Request, Resolution
from matrix.core.release import Release, nearest, no_wheel, preferred, stand_in_notes
from matrix.core.versions import Versions, allows, as_pins, names_of, version_key
from matrix.envs import dating
from matrix.envs.index import Index
from matrix.envs.sources import Sources
from matrix.envs.uv import NoSolutionError, Uv


class Resolver:
    def __init__(self, sources: Sources, index: Index, uv: Uv) -> None:
        self._sources = sources
        self._index = index
        self._uv = uv

    def resolve(self, request: Request, *, afresh: bool = False) -> Resolution:
        """Resolve a request, keeping as many of its soft pins as possible.

        `afresh` bypasses uv's cache, for when the index lacked something the last time.
        """
        python = request.python
        result = Resolution(
            request=request, pins=request.pins, source=self._sources.id, time=time.time()
        )
        failed = replace(result, lasting=False)
        if not self._uv.find_python(python):
            reason = f"Python {python} is not installed; `uv python install {python}` installs it"
            return replace(failed, reason=reason)
        for name, release in self._pinned(result).items():
            if not release.usable:
                return replace(failed, reason=no_wheel(f"{name} {release.version}", python))
            same_version = version_key(release.version) == version_key(result.pins[name])
            # 2.9, 2.9.0 and 2.9.0+cpu must all land in one cell.
            if same_version or request.mode in {"dated", "today"}:
                result = replace(result, pins=result.pins | {name: release.version})

        held, notes = self._available_soft_pins(request)
        conflict = NoSolutionError()
        for count in range(len(held), -1, -1):
            for kept in combinations(held, count):
                pins = {name: held[name] for name in kept} | result.pins
                try:
                    solved = self._solve(replace(result, pins=pins), afresh)
                except NoSolutionError as error:
                    conflict = error
                    continue
                notes += [
                    f"{n} {held[n]} conflicts, and is not held" for n in held if n not in kept
                ]
                # A soft pin that was moved or dropped may have been missing from the index only
                # briefly.
                return replace(
                    solved, notes=(*notes, *solved.notes), lasting=solved.lasting and not notes
                )
        return replace(failed, pins=result.pins, reason=f"conflict: {conflict}", conflict=True)

    def _available_soft_pins(self, request: Request) -> tuple[Versions, list[str]]:
        """Move each soft pin to the nearest release with a wheel. Return the pins and notes."""
        held, notes = {}, []
        for name, version in sorted(request.held.items()):
            if release := nearest(self._index.releases(name, request.python), version):
                held[name] = release.version
                notes += stand_in_notes(name, version, release)
            else:
                notes.append(f"{no_wheel(name, request.python)}, and is not held")
        return held, notes

    def _solve(self, result: Resolution, afresh: bool) -> Resolution:
        """Resolve one set of pins by the request's mode, or raise NoSolutionError."""
        request = result.request
        pinned = self._pinned(result)
        nightlies = {n: self._sources.nightly_home(n)[0] for n in pinned if pinned[n].nightly}
        compile = partial(
            self._compile,
            nightlies,
            pinned=result.pins,
            python=request.python,
            preferences={},
            afresh=afresh,
        )
        if request.mode == "exact":
            return replace(result, lock=self._lock(result.pins, request, nightlies))
        wanted = [self._sources.public(text) for text in request.wanted]
        for name, version in result.pins.items():
            if not allows(wanted, name, version):
                raise NoSolutionError(f"the repro or --with excludes {name} {version}")
        requirements = [*wanted, *as_pins(result.pins)]
        if request.mode == "moved":
            packages = _move(request, lambda p: compile(requirements, preferences=p, backend=True))
            return replace(result, lock=self._lock(packages, request, nightlies))

        if request.mode == "today" or not result.pins:
            packages, result = compile(requirements), replace(result, lasting=False)
        elif undated := [name for name, r in pinned.items() if not r.uploaded and not r.build]:
            note = (
                f"the index gives no upload time for {undated[0]}, so this is resolved as of today"
            )
            packages = compile(requirements)
            result = replace(result, undated=True, lasting=False, notes=(note,))
        else:
            by_name: dict[str, list[str]] = {}
            for text in requirements:
                by_name.setdefault(Requirement(text).name, []).append(text)
            first = {
                n: self._first_upload(n, by_name[n], request)
                for n in by_name.keys() - pinned.keys()
            }
            packages = dating.resolve_in_steps(
                dating.plan({name: release.uploaded for name, release in pinned.items()}, first),
                by_name,
                lambda asked, chosen, cutoff: compile(asked, preferences=chosen, cutoff=cutoff),
            )
            result = replace(result, lasting=self._cutoffs_passed(result))
        if self._sources.torch_backend and "torch" in packages:
            # The torch index's dates are not release dates, so it is used only to swap the chosen
            # versions for its builds.
            packages = compile(requirements, constraints=as_pins(packages), backend=True)
        return replace(result, lock=self._lock(packages, request, nightlies))

    def _compile(
        self,
        nightlies: Mapping[str, str],
        requirements: Sequence[str],
        instead: Sequence[str] = (),
        *,
        pinned: Versions,
        python: str,
        constraints: Sequence[str] = (),
        cutoff: float | None = None,
        **options: Any,
    ) -> Versions:
        """Run uv's resolver. A nightly with its own name replaces its package everywhere.

        The project's overrides and constraints apply, but give way to the `pinned` releases.
        """
        project = self._sources.project
        overridden = {name: pinned[name] for name in names_of(project.overrides) if name in pinned}
        instead = [*instead, *_not_on(pinned, project.overrides), *as_pins(overridden)]
        undated: dict[str, float | None] = {
            name: None
            for name in project.indexes
            if not any(release.uploaded for release in self._index.releases(name, python))
        }
        renamed = {name: other for name, other in nightlies.items() if other != name}
        pins = (text.partition("==") for text in requirements)
        compile = partial(
            self._uv.compile,
            [
                renamed.get(name, name) + equals + version if equals else name
                for name, equals, version in pins
            ],
            python,
            constraints=[*constraints, *_not_on(pinned, project.constraints)],
            cutoff=cutoff,
            overrides=[*instead, *(f"{name}; python_version < '0'" for name in renamed)],
            pages=self._sources.nightly_pages(nightlies),
            **options,
        )
        versions = dating.waiting_for_wheels(
            lambda own_cutoffs: compile(own_cutoffs=undated | own_cutoffs),
            lambda name: self._index.releases(name, python),
            cutoff,
        )
        original = {other: name for name, other in renamed.items()}
        return {original.get(name, name): version for name, version in versions.items()}

    def with_wheel(self, start: Resolution, package: str, wheel: Path) -> Resolution:
        """Return `start` with our own wheel of a package, changing only what the wheel forces."""
        assert start.lock
        request, version = start.request, str(parse_wheel_filename(wheel.name)[1])
        nightlies = {n: other for n, other in start.lock.nightlies.items() if n != package}
        pins = as_pins({name: v for name, v in start.pins.items() if name != package})
        try:
            packages = self._compile(
                nightlies,
                [*map(self._sources.public, request.wanted), *pins, package],
                pinned=start.pins,
                python=request.python,
                preferences=start.lock.packages,
                backend=True,
                instead=[f"{package} @ {wheel.as_uri()}"],
            )
        except NoSolutionError as error:
            return replace(start, lock=None, reason=f"conflict: {error}", conflict=True)
        lock = self._lock(packages, request, nightlies)
        lock = replace(lock, packages=dict(sorted((packages | {package: version}).items())))
        return replace(start, lock=lock.with_own_build(package, wheel.parent.name))

    def _first_upload(self, name: str, requirements: Sequence[str], request: Request) -> float:
        """Return the upload time of the package's first release that meets the requirements."""
        releases = self._index.releases(name, request.python)
        fitting = preferred([r for r in releases if allows(requirements, name, r.version)])
        return min((release.uploaded or 0 for release in fitting), default=0)

    def _pinned(self, result: Resolution) -> dict[str, Release]:
        return {n: self._index.named(n, v, result.request.python) for n, v in result.pins.items()}

    def _cutoffs_passed(self, result: Resolution) -> bool:
        """Tell whether all cutoffs are in the past, so that no upload can change the result."""
        dates = [release.uploaded or 0 for release in self._pinned(result).values()]
        return max(dates, default=0) + dating.GRACE < result.time

    def _lock(self, packages: Versions, request: Request, nightlies: dict[str, str]) -> Lock:
        builds = {
            name: release.build
            for name, version in packages.items()
            if (release := self._index.local(name, version, request.python))
        }
        released = {nightlies.get(n, n): v for n, v in packages.items() if n not in builds}
        files = self._uv.files(released, request.python, self._sources.nightly_pages(nightlies))
        return Lock(
            packages=dict(sorted(packages.items())),
            builds=builds,
            files={name: wheels.digest for name, wheels in files.items()},
            nightlies=nightlies,
            python=request.python,
            platform=request.platform,
        )


def _not_on(packages: Versions, requirements: Sequence[str]) -> list[str]:
    return [text for text in requirements if names_of([text])[0] not in packages]


def _move(request: Request, compile: Callable[[Versions], Versions]) -> Versions:
    """Change `start` as little as the pins allow. A package that must change goes to `goal`."""
    preferences = request.goal | request.start
    while True:
        packages = compile(preferences)
        forced = {
            name: request.goal[name]
            for name, version in packages.items()
            if name in request.goal and version != preferences[name] != request.goal[name]
        }
        if not forced:
            return {name: packages[name] for name in packages if name not in request.removed}
        preferences |= forced
