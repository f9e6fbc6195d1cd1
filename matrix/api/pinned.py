"""One repro in one environment: what `matrix explain` and `matrix shrink` start from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from matrix.api.models import Prepared
from matrix.api.opening import Opener
from matrix.api.projects import Projects, split_paths
from matrix.api.session import Session, StrPath, pinned_axes
from matrix.errors import InputError, suggest
from matrix.intake.reports.packages import Given
from matrix.intake.stand_ins import Shims
from matrix.judge.trial import Trial
from matrix.judge.verdict import Rules
from matrix.model.lock import Request
from matrix.model.repro import Runnable
from matrix.run.executor import Run
from matrix.run.outputs import as_last_run


@dataclass(frozen=True, kw_only=True)
class Pinned:
    runnable: Runnable
    is_model: bool
    model: Prepared | None
    """None too where no reference can run it."""
    request: Request


def open_pinned(
    session: Session,
    repro: StrPath,
    pins: Mapping[str, str | Sequence[str]],
    requirements: Sequence[str] = (),
) -> Pinned:
    axes = pinned_axes(pins)
    for name in [name for name in axes if len(set(axes[name])) > 1]:
        raise InputError(f"--pin names {name} twice; keep one")
    if not axes:
        raise InputError("name the release on which it fails, as in --pin apache-tvm==0.26.0")
    chosen = {name: versions[0] for name, versions in axes.items()}
    python = chosen.pop("python", None)
    paths, extra = split_paths(requirements)
    given = Given(packages=list(chosen), shims=Shims(ours=True))
    opener = Opener(session, given, pins=chosen, projects=Projects(session, paths, python))
    runnable = opener.open(os.fspath(repro), session.config.repros)
    opener.refuse_unused_flags()
    runnable = as_last_run(runnable, session.store.repro(runnable.repro.name))
    request, index = runnable.repro.request(python), session.environments.index
    for name, version in chosen.items():
        used = [runnable.repro.package, *runnable.repro.packages, *(each.name for each in extra)]
        if name not in used and not paths:
            raise InputError(
                f"--pin: {runnable.repro.name} does not depend on {name}; {suggest(name, used)}"
            )
        wanted = index.settled(name, version, request.python)
        chosen[name] = index.require(name, wanted, request.python).version
    return Pinned(
        runnable=runnable,
        is_model=bool(opener.models),
        model=opener.models.get(runnable.repro.name),
        request=replace(request, pins=chosen, extra=tuple(sorted(map(str, extra)))),
    )


def try_out(session: Session, runnable: Runnable, request: Request, runs: int = 1) -> Trial:
    """With the request's pins, and the runnable's own dependencies."""
    own = replace(request, dependencies=tuple(sorted(runnable.repro.dependencies)))
    (seen,) = session.prober.probe([(Run(runnable=runnable, at_least=runs), own)])
    return seen.judge(Rules(repro=runnable.repro))


def first_trial(session: Session, pinned: Pinned) -> Trial:
    """It becomes a cell, as a search's do."""
    session.prober.register(pinned.runnable)
    return try_out(session, pinned.runnable, pinned.request)
