"""Load and run one repro on pinned releases, for `matrix explain`, `shrink` and `shell`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from matrix.api.selection import plain_loader
from matrix.core.lock import Request
from matrix.engine.runner import try_out
from matrix.engine.session import Session, StrPath, pinned_axes
from matrix.engine.subject import Subject
from matrix.errors import InputError, suggest
from matrix.judge.trial import Trial
from matrix.subjects.project.projects import Projects, split_paths


def load_pinned(
    session: Session,
    repro: StrPath,
    pins: Mapping[str, str | Sequence[str]],
    requirements: Sequence[str] = (),
) -> tuple[Subject, Request]:
    """Load a subject, and return it with the request for the pinned releases."""
    axes = pinned_axes(pins)
    for name, versions in axes.items():
        if len(set(versions)) > 1:
            raise InputError(f"--pin names {name} twice; keep one")
    if not axes:
        raise InputError("name the release on which it fails, as in --pin apache-tvm==0.26.0")
    chosen = {name: versions[0] for name, versions in axes.items()}
    python = chosen.pop("python", None)
    paths, extra = split_paths(requirements)
    projects = Projects(session, paths, python)
    loader = plain_loader(session, packages=list(chosen), pins=dict(chosen), projects=projects)
    subject = loader.load_one(os.fspath(repro))
    request, index = subject.repro.request(python), session.environments.index
    for name, version in chosen.items():
        used = [subject.repro.package, *subject.repro.packages, *(req.name for req in extra)]
        if name not in used and not paths:
            raise InputError(
                f"--pin: {subject.repro.name} does not depend on {name}; {suggest(name, used)}"
            )
        wanted = index.settled(name, version, request.python)
        chosen[name] = index.require(name, wanted, request.python).version
    return subject, replace(request, pins=chosen, extra=tuple(sorted(map(str, extra))))


def first_trial(session: Session, subject: Subject, request: Request) -> Trial:
    """Run the subject and judge the result. The run is stored as a cell, as in a search."""
    session.job_runner.register(subject.repro, subject.files)
    return try_out(session, subject, request)
