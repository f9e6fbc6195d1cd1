"""`matrix shrink`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Unpack

from matrix.api.pinned import Pinned, first_trial, open_pinned, try_out
from matrix.api.searching import make_search
from matrix.api.session import Options, Session, StrPath
from matrix.api.small_models import ModelShrinker
from matrix.api.small_scripts import ScriptShrinker
from matrix.errors import InputError
from matrix.intake import script
from matrix.model.lock import Request
from matrix.model.repro import Runnable
from matrix.model.versions import parse_version, spell, version_key
from matrix.plumbing.files import write_atomically
from matrix.plumbing.text import plural
from matrix.search.bisection import bisect, plan
from matrix.search.candidates import Scope
from matrix.search.confirm import CONFIRMING


@dataclass(frozen=True, kw_only=True)
class Shrunk:
    path: Path | None
    """None if nothing was written."""
    text: str
    """What the command prints."""

    def __str__(self) -> str:
        return self.text


def shrink(
    repro: StrPath,
    *,
    pins: Mapping[str, str | Sequence[str]],
    out: StrPath | None = None,
    good: str | None = None,
    **options: Unpack[Options],
) -> Shrunk:
    """Cut a model's nodes or a script's statements while the same failure remains."""
    path, good = Path(out or "small.py"), good and parse_version(good, "--good")
    if path.suffix != ".py" or os.path.isdir(path):
        raise InputError(f"--out: {path} cannot be a script; name a .py file")
    with Session(options) as session:
        pinned = open_pinned(session, repro, pins)
        name, where = pinned.runnable.repro.name, spell(pinned.request.pins)
        if pinned.runnable.repro.tests:
            raise InputError(f"{repro} is no script; name a file, which is cut down by itself")
        if (
            out
            and not pinned.is_model
            and path.resolve() == script.find(os.fspath(repro), session.config.repros).resolve()
        ):
            raise InputError(f"--out: {path} is the repro itself; name a new file")
        if pinned.runnable.repro.suite:
            raise InputError(f"{repro} is a suite; write the case that fails as a script")
        failing = first_trial(session, pinned).judgement
        if failing.verdict != "bug":
            does = "passes" if failing.verdict == "pass" else f"shows no bug ({failing.summary})"
            raise InputError(f"{name} {does} on {where}; pin a release on which it fails")
        passing = _passing(session, pinned, good)
        shrinker = (
            ModelShrinker(session, pinned)
            if pinned.model
            else ScriptShrinker(session, pinned, failing, guarded=bool(passing))
        )
        with session.prober.keeping_warm():
            small = _guarded(session, shrinker.smallest, passing)
        if isinstance(small, str):
            return Shrunk(path=None, text=f"{name} on {where}: cannot shrink it: {small}")
        confirmed = try_out(session, small, pinned.request, CONFIRMING).judgement
    path = path if out else _unused_name(path, small.repro.text)
    write_atomically(path, small.repro.text.encode())
    package = pinned.runnable.repro.package
    tested = [request.pins[package] for request in passing]
    versions = (
        f"{tested[0]} to {tested[-1]} ({len(tested)} of them)" if tested[4:] else ", ".join(tested)
    )
    lines = [
        f"wrote {path}: {shrinker.extent}, in {plural(small.repro.text.count(chr(10)), 'line')}",
        f"  fails on {where} in {confirmed.alike} of {confirmed.runs} runs: {confirmed.summary}",
        f"  passes, as {name} does, on {package} {versions}"
        if passing
        else f"  no release passes {name}, so only the error shows that this is the same bug",
        *(f"  {note}" for note in small.notes),
    ]
    return Shrunk(path=path, text="\n".join(lines))


def _unused_name(default: Path, text: str) -> Path:
    """Return the first of small.py, small_2.py and so on that holds nothing else."""
    paths = chain([default], (default.with_stem(f"{default.stem}_{n}") for n in count(2)))
    return next(path for path in paths if not path.exists() or path.read_bytes() == text.encode())


def _passing(session: Session, pinned: Pinned, good: str | None) -> list[Request]:
    """The tested releases that pass the original, oldest first."""
    repro, base = pinned.runnable.repro, pinned.request
    if good:
        version = session.environments.index.require(repro.package, good, base.python).version
        request = replace(base, pins=base.pins | {repro.package: version})
        if (seen := try_out(session, pinned.runnable, request).judgement).verdict != "pass":
            raise InputError(f"--good {good} does not pass ({seen.summary}); leave it out")
        return [request]
    search = make_search(session.prober, pinned.runnable, repro, (), python=base.python)
    others = {name: version for name, version in base.pins.items() if name != repro.package}
    scope = Scope(package=repro.package, within=base.wanted)
    trials = bisect(search, plan(search, replace(base, pins=others), scope)).trials.values()
    found = [each.resolution.request for each in trials if each.judgement.verdict == "pass"]
    return sorted(found, key=lambda request: version_key(request.pins[repro.package]))


def _guarded(
    session: Session,
    smallest: Callable[[Sequence[Request]], Runnable | str],
    passing: Sequence[Request],
) -> Runnable | str:
    """Most cuts keep the bug what it is, so a passing release joins each try only once a result
    has failed on it."""
    guards: list[Request] = []
    while isinstance(small := smallest(guards), Runnable):
        failed = (r for r in passing if try_out(session, small, r).judgement.verdict != "pass")
        if not (guard := next(failed, None)):
            break
        if guard in guards:
            return f"what is left also fails on {spell(guard.pins)}, where the original passes"
        session.progress(f"that also fails on {spell(guard.pins)}, so each cut must now pass there")
        guards.append(guard)
    return small
