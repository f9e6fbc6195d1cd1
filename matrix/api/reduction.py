"""`matrix shrink`: reduce a model or a script to a small repro of the same failure."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from matrix.api.pinned import first_trial, load_pinned
from matrix.compare.changes import fails_alike
from matrix.core.lock import Request
from matrix.core.utils.files import unused_name, write_atomically
from matrix.core.utils.text import plural
from matrix.core.versions import format_versions, parse_version, version_key
from matrix.engine.runner import SubjectRunner, try_out
from matrix.engine.session import Options, Session, StrPath
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.search.bisection import bisect, plan
from matrix.search.candidates import Scope
from matrix.search.confirm import CONFIRMING
from matrix.subjects.model.standalone import standalone_scripts
from matrix.subjects.model.subject import Model
from matrix.subjects.script import loading as script


@dataclass(frozen=True, kw_only=True)
class Shrunk:
    """The result of shrinking a repro."""

    path: Path | None
    """The script that was written, or None if nothing was."""
    text: str
    """The text that the command prints."""

    def __str__(self) -> str:
        return self.text


def shrink(
    repro: StrPath,
    *,
    pins: Mapping[str, str | Sequence[str]],
    out: StrPath | None = None,
    good: str | None = None,
    case: str | None = None,
    **options: Unpack[Options],
) -> Shrunk:
    """Remove a model's nodes or a script's statements for as long as the same failure remains."""
    path, good = Path(out or "small.py"), good and parse_version(good, "--good")
    if path.suffix != ".py" or os.path.isdir(path):
        raise InputError(f"--out: {path} cannot be a script; name a .py file")
    with Session(options) as session:
        subject, request = load_pinned(session, repro, pins)
        name, where = subject.repro.name, format_versions(request.pins)
        if case and not subject.traits.has_outcomes:
            raise InputError(f"--case is for a suite, and {name} is none; leave it out")
        if case:
            name, subject = case, _smallest_case(session, subject, case, request)
        if subject.traits.not_a_script:
            raise InputError(f"{repro} {subject.traits.not_a_script}")
        if out and not isinstance(subject, Model):
            source = script.find(os.fspath(repro), session.config.repros)
            if path.resolve() == source.resolve():
                raise InputError(f"--out: {path} is the repro itself; name a new file")
        trial = (try_out if case else first_trial)(session, subject, request)
        failing = trial.judgement
        if failing.verdict != "bug":
            outcome = "passes" if failing.verdict == "pass" else f"shows no bug ({failing.summary})"
            raise InputError(f"{name} {outcome} on {where}; pin a release on which it fails")
        passing = _passing_requests(session, subject, request, good, store=not case)
        shrinker = subject.shrinker(session, trial, guarded=bool(passing))
        # A case that was written as a script is small already, and cutting its checks would hurt.
        is_small = bool(case) and not subject.files.beside and "def run(" not in subject.repro.text
        with session.job_runner.keeping_warm():
            small = (
                subject if is_small else _shrink_with_guards(session, shrinker.smallest, passing)
            )
        if isinstance(small, str):
            return Shrunk(path=None, text=f"{name} on {where}: cannot shrink it: {small}")
        confirmed = try_out(session, small, request, CONFIRMING).judgement
    path = path if out else unused_name(path, small.repro.text)
    write_atomically(path, small.repro.text.encode())
    package = subject.repro.package
    tested = [passed.pins[package] for passed in passing]
    versions = (
        f"{tested[0]} to {tested[-1]} ({len(tested)} of them)" if tested[4:] else ", ".join(tested)
    )
    extent = "one case" if is_small else shrinker.extent
    lines = [
        f"wrote {path}: {extent}, in {plural(small.repro.text.count(chr(10)), 'line')}",
        f"  fails on {where} in {confirmed.alike} of {confirmed.runs} runs: {confirmed.summary}",
        f"  passes, as {name} does, on {package} {versions}"
        if passing
        else f"  no release passes {name}, so only the error shows that this is the same bug",
        *(f"  {note}" for note in small.notes),
    ]
    return Shrunk(path=path, text="\n".join(lines))


def _smallest_case(session: Session, suite: Subject, case: str, request: Request) -> Subject:
    """Return the smallest script that fails as a suite's case does."""
    runner = SubjectRunner(session, suite, request.python, suite.arguments(case), suite.repro)
    trial = runner.observe([request])[0].judge(suite.rules())
    run = trial.judgement.observation
    if trial.judgement.verdict != "bug" or not run:
        outcome = trial.judgement.summary or "it passes"
        raise InputError(f"{case} shows no bug ({outcome}); pin a release on which it fails")
    scripts = standalone_scripts(session, suite, run.arguments[0], trial.resolution, run.stage)
    runs = ((each, try_out(session, each, request).judgement.observation) for each in scripts)
    return next(
        (each for each, own in runs if own and own.failed and fails_alike(run, own)), scripts[-1]
    )


def _passing_requests(
    session: Session, subject: Subject, base: Request, good: str | None, *, store: bool
) -> list[Request]:
    """Return requests for the tested releases on which the original passes, oldest first."""
    repro = subject.repro
    if good:
        version = session.environments.index.require(repro.package, good, base.python).version
        request = replace(base, pins=base.pins | {repro.package: version})
        if (judgement := try_out(session, subject, request).judgement).verdict != "pass":
            raise InputError(f"--good {good} does not pass ({judgement.summary}); leave it out")
        return [request]
    search = SubjectRunner(session, subject, base.python, stored=repro if store else None).search()
    others = {name: version for name, version in base.pins.items() if name != repro.package}
    scope = Scope(package=repro.package, within=base.wanted)
    trials = bisect(search, plan(search, replace(base, pins=others), scope)).trials.values()
    passing = [trial.resolution.request for trial in trials if trial.judgement.verdict == "pass"]
    return sorted(passing, key=lambda request: version_key(request.pins[repro.package]))


def _shrink_with_guards(
    session: Session,
    smallest: Callable[[Sequence[Request]], Subject | str],
    passing: Sequence[Request],
) -> Subject | str:
    """Shrink until the result passes wherever the original does, or return why it cannot.

    Most cuts keep the same bug, so a passing release becomes a guard, on which every cut is tested,
    only after a shrunk result has failed on it.
    """
    guards: list[Request] = []
    while isinstance(small := smallest(guards), Subject):
        failed = (r for r in passing if try_out(session, small, r).judgement.verdict != "pass")
        if not (guard := next(failed, None)):
            break
        where = format_versions(guard.pins)
        if guard in guards:
            return f"what is left also fails on {where}, where the original passes"
        session.progress(f"that also fails on {where}, so each cut must now pass there")
        guards.append(guard)
    return small
