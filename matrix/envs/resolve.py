"""From a request to a lock, or to the reason why there is none."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from packaging.requirements import Requirement

from matrix.envs import dating
from matrix.envs.index import Index
from matrix.envs.sources import Sources
from matrix.envs.uv import NoSolutionError, Uv
from matrix.errors import InputError
from matrix.model.lock import Lock, Request, Resolution
from matrix.model.release import Release, nearest, no_wheel, preferred, stand_in_notes
from matrix.model.versions import Versions, allows, as_pins, version_key


class Resolver:
    def __init__(self, sources: Sources, index: Index, uv: Uv) -> None:
        self._sources = sources
        self._index = index
        self._uv = uv

    def resolve(self, request: Request) -> Resolution:
        python = request.python
        result = Resolution(
            request=request, pins=request.pins, source=self._sources.id, time=time.time()
        )
        if not self._uv.find_python(python):
            reason = f"Python {python} is not installed; `uv python install {python}` installs it"
            return replace(result, reason=reason, lasting=False)
        for name, release in self._pinned(result).items():
            if not release.usable:
                reason = no_wheel(f"{name} {release.version}", python)
                return replace(result, reason=reason, lasting=False)
            if version_key(release.version) == version_key(result.pins[name]):  # as 2.9 and 2.9.0
                result = replace(result, pins=result.pins | {name: release.version})
        if request.mode == "exact":
            return replace(result, lock=self._lock(result.pins, request))

        held, notes = self._holdable(request)
        conflict = NoSolutionError()
        for count in range(len(held), -1, -1):
            for kept in combinations(held, count):
                pins = {name: held[name] for name in kept} | result.pins
                try:
                    solved = self._solve(replace(result, pins=pins))
                except NoSolutionError as error:
                    conflict = error
                    continue
                notes += [
                    f"{n} {held[n]} conflicts, and is not held" for n in held if n not in kept
                ]
                return replace(solved, notes=(*notes, *solved.notes))
        lasting = conflict.lasting and request.mode != "today" and self._settled(result)
        return replace(result, reason=f"conflict: {conflict}", conflict=True, lasting=lasting)

    def _release(self, name: str, version: str, python: str) -> Release:
        if version.endswith("+cpu") and not self._index.local(name, version, python):
            if not self._sources.torch_backend:
                raise InputError(
                    f"{name} {version} is on PyTorch's index; pass --torch-backend cpu"
                )
            version = version_key(version).public
        return self._index.named(name, version, python)

    def _holdable(self, request: Request) -> tuple[Versions, list[str]]:
        held, notes = {}, []
        for name, version in sorted(request.held.items()):
            if release := nearest(self._index.releases(name, request.python), version):
                held[name] = release.version
                notes += stand_in_notes(name, version, release)
            else:
                notes.append(f"{no_wheel(name, request.python)}, and is not held")
        return held, notes

    def _solve(self, result: Resolution) -> Resolution:
        request = result.request
        wanted = request.wanted
        for name, version in result.pins.items():
            if not allows(wanted, name, version):
                raise NoSolutionError(f"the repro or --with excludes {name} {version}")
        requirements = [*wanted, *as_pins(result.pins)]

        if request.mode == "moved":
            packages = self._move(requirements, request)
        elif request.mode == "today" or not result.pins:
            packages = self._uv.compile(requirements, request.python, preferences={})
            result = replace(result, lasting=False)
        elif undated := [
            n for n, r in self._pinned(result).items() if not r.uploaded and not r.build
        ]:
            packages = self._uv.compile(requirements, request.python, preferences={})
            note = (
                f"the index gives no upload time for {undated[0]}, so this is resolved as of today"
            )
            result = replace(result, undated=True, lasting=False, notes=(note,))
        else:
            packages = self._dated(requirements, result)
            result = replace(result, lasting=self._settled(result))

        if self._sources.torch_backend and "torch" in packages and request.mode != "moved":
            # That index's dates are not release dates, so it only swaps builds of what was chosen.
            requirements.append(f"torch=={packages['torch']}")
            packages = self._uv.compile(
                requirements, request.python, preferences=packages, backend=True
            )
        return replace(result, lock=self._lock(packages, request))

    def _dated(self, requirements: Sequence[str], result: Resolution) -> Versions:
        python = result.request.python
        by_name: dict[str, list[str]] = {}
        for text in requirements:
            by_name.setdefault(Requirement(text).name, []).append(text)
        first = {}
        for name in by_name.keys() - result.pins.keys():
            releases = self._index.releases(name, python)
            fitting = preferred([r for r in releases if allows(by_name[name], name, r.version)])
            first[name] = min((release.uploaded or 0 for release in fitting), default=0)
        uploaded = {name: release.uploaded for name, release in self._pinned(result).items()}
        return dating.resolve_in_steps(
            dating.plan(uploaded, first),
            by_name,
            lambda asked, preferences, cutoff: self._uv.compile(
                asked, python, preferences=preferences, cutoff=cutoff
            ),
        )

    def _move(self, requirements: Sequence[str], request: Request) -> Versions:
        """Change `start` as little as the pins allow. What must move goes to its `goal` version."""
        preferences = request.goal | request.start
        while True:
            packages = self._uv.compile(
                requirements, request.python, preferences=preferences, backend=True
            )
            forced = {
                name: request.goal[name]
                for name, version in packages.items()
                if name in request.goal and version != preferences[name] != request.goal[name]
            }
            if not forced:
                return {name: packages[name] for name in packages if name not in request.removed}
            preferences |= forced

    def _pinned(self, result: Resolution) -> dict[str, Release]:
        return {n: self._release(n, v, result.request.python) for n, v in result.pins.items()}

    def _settled(self, result: Resolution) -> bool:
        """Whether the cutoffs have passed, so that no upload can change the answer any more."""
        dates = [release.uploaded or 0 for release in self._pinned(result).values()]
        return max(dates, default=0) + dating.GRACE < result.time

    def _lock(self, packages: Versions, request: Request) -> Lock:
        builds = {
            name: release.build
            for name, version in packages.items()
            if (release := self._index.local(name, version, request.python))
        }
        return Lock(
            packages=dict(sorted(packages.items())),
            builds=builds,
            python=request.python,
            platform=request.platform,
        )
