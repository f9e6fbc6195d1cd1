"""From a request to a lock, or to the reason why there is none."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from packaging.requirements import Requirement

from matrix.envs import dating
from matrix.envs.index import Index
from matrix.envs.sources import Sources
from matrix.envs.uv import NoSolutionError, Uv
from matrix.model.lock import Lock, Request, Resolution
from matrix.model.release import Release, nearest, no_wheel, preferred, stand_in_notes
from matrix.model.versions import Versions, allows, as_pins, version_key


class Resolver:
    def __init__(self, sources: Sources, index: Index, uv: Uv) -> None:
        self._sources = sources
        self._index = index
        self._uv = uv

    def resolve(self, request: Request, *, afresh: bool = False) -> Resolution:
        """`afresh` asks the index again, where it lacked something the last time."""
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
            alike = version_key(release.version) == version_key(result.pins[name])
            if alike or request.mode in {"dated", "today"}:  # 2.9, 2.9.0 and 2.9.0+cpu are one cell
                result = replace(result, pins=result.pins | {name: release.version})

        held, notes = self._holdable(request)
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
                # What gave way may have been missing from the index only for a while.
                return replace(
                    solved, notes=(*notes, *solved.notes), lasting=solved.lasting and not notes
                )
        return replace(failed, pins=result.pins, reason=f"conflict: {conflict}", conflict=True)

    def _holdable(self, request: Request) -> tuple[Versions, list[str]]:
        held, notes = {}, []
        for name, version in sorted(request.held.items()):
            if release := nearest(self._index.releases(name, request.python), version):
                held[name] = release.version
                notes += stand_in_notes(name, version, release)
            else:
                notes.append(f"{no_wheel(name, request.python)}, and is not held")
        return held, notes

    def _solve(self, result: Resolution, afresh: bool) -> Resolution:
        request = result.request
        compile = partial(self._uv.compile, python=request.python, preferences={}, afresh=afresh)
        if request.mode == "exact":
            return replace(result, lock=self._lock(result.pins, request))
        wanted = [self._sources.public(text) for text in request.wanted]
        for name, version in result.pins.items():
            if not allows(wanted, name, version):
                raise NoSolutionError(f"the repro or --with excludes {name} {version}")
        requirements = [*wanted, *as_pins(result.pins)]
        if request.mode == "moved":
            packages = _move(request, lambda p: compile(requirements, preferences=p, backend=True))
            return replace(result, lock=self._lock(packages, request))

        pinned = self._pinned(result)
        if request.mode == "today" or not result.pins:
            packages, result = compile(requirements), replace(result, lasting=False)
        elif undated := [
            name for name, each in pinned.items() if not each.uploaded and not each.build
        ]:
            note = (
                f"the index gives no upload time for {undated[0]}, so this is resolved as of today"
            )
            packages = compile(requirements)
            result = replace(result, undated=True, lasting=False, notes=(note,))
        else:
            by_name: dict[str, list[str]] = {}
            for text in requirements:
                by_name.setdefault(Requirement(text).name, []).append(text)
            first = {n: self._first(n, by_name[n], request) for n in by_name.keys() - pinned.keys()}
            packages = dating.resolve_in_steps(
                dating.plan({name: release.uploaded for name, release in pinned.items()}, first),
                by_name,
                lambda asked, chosen, cutoff: compile(asked, preferences=chosen, cutoff=cutoff),
            )
            result = replace(result, lasting=self._settled(result))
        if self._sources.torch_backend and "torch" in packages:
            # That index's dates are not release dates, so it only swaps builds of what was chosen.
            packages = compile(requirements, within=packages, backend=True)
        return replace(result, lock=self._lock(packages, request))

    def _first(self, name: str, requirements: Sequence[str], request: Request) -> float:
        """When the package first had a release that would do."""
        releases = self._index.releases(name, request.python)
        fitting = preferred([each for each in releases if allows(requirements, name, each.version)])
        return min((release.uploaded or 0 for release in fitting), default=0)

    def _pinned(self, result: Resolution) -> dict[str, Release]:
        return {n: self._index.named(n, v, result.request.python) for n, v in result.pins.items()}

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
        released = {name: version for name, version in packages.items() if name not in builds}
        return Lock(
            packages=dict(sorted(packages.items())),
            builds=builds,
            files={
                name: files.digest
                for name, files in self._uv.files(released, request.python).items()
            },
            python=request.python,
            platform=request.platform,
        )


def _move(request: Request, compile: Callable[[Versions], Versions]) -> Versions:
    """Change `start` as little as the pins allow. What must move goes to its `goal` version."""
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
