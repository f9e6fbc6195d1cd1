"""`bisect`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack

from rich.text import Text

from matrix.api.models import model_flags
from matrix.api.narrowing import narrowed
from matrix.api.opening import Opener
from matrix.api.question import Question
from matrix.api.searching import OldOutputError, make_search
from matrix.api.session import Options, Session, StrPath, texts
from matrix.errors import InputError
from matrix.intake import script
from matrix.intake.clone import Clone
from matrix.intake.config import axis_version
from matrix.intake.freeze import read_freeze, read_pair
from matrix.intake.reports.packages import Given
from matrix.intake.stand_ins import Shims
from matrix.model.commit import Proof
from matrix.model.lock import Request
from matrix.model.repro import Repro, Runnable
from matrix.model.versions import Versions, exact_version, version_key
from matrix.plumbing.files import digest
from matrix.report.answer_json import answer_json
from matrix.report.answer_markdown import answer_markdown
from matrix.report.answer_terminal import answer_lines
from matrix.report.remarks import side_file_notes
from matrix.report.wording import headline
from matrix.run.outputs import as_last_run
from matrix.run.probe import Prober
from matrix.search import answer as answers
from matrix.search import bisection
from matrix.search.bisection import Search
from matrix.search.candidates import Scope
from matrix.search.culprit import find_culprit


@dataclass(frozen=True, kw_only=True)
class Transition:
    kind: Literal["broke", "fixed", "changed"]
    package: str
    before: str
    after: str
    between: tuple[str, ...]
    """Releases inside the range that could not tell, or could not be run."""
    summary: str
    blame: Literal["confirmed", "elsewhere", "unknown"]
    cause: tuple[str, ...]
    commit: Proof | None = None
    nightly: tuple[str, str] | None = None


class Answer:
    """What a search found. `str()` gives what the command prints."""

    def __init__(self, found: answers.Answer, command: str, side_files: Iterable[str]) -> None:
        self._found, self._command, self._side_files = found, command, side_files
        self.headline: str = headline(found)
        self.found: bool = found.found
        """Whether it found a break, a fix or one culprit."""
        self.package: str | None = found.package
        self.transitions: tuple[Transition, ...] = tuple(map(public_transition, found.transitions))

    def json(self) -> str:
        return answer_json(self._found)

    def markdown(self) -> str:
        return answer_markdown(self._found, self._command, self._side_files)

    def __rich__(self) -> Text:
        return Text("\n").join(answer_lines(self._found))

    def __str__(self) -> str:
        return self.__rich__().plain

    def __repr__(self) -> str:
        return f"<Answer {self.headline}>"


def public_transition(found: answers.Transition) -> Transition:
    return Transition(
        kind=found.kind,
        package=found.package,
        before=found.before,
        after=found.after,
        between=tuple(sorted([*found.between, *found.passed_over], key=version_key)),
        summary=found.failing.judgement.summary,
        blame=found.blame.status,
        cause=found.blame.cause,
        commit=found.commit,
        nightly=found.nightly,
    )


def bisect(
    repro: StrPath | None = None,
    *,
    package: str | None = None,
    good: str | None = None,
    bad: str | None = None,
    first: str | None = None,
    last: str | None = None,
    requirements: Sequence[str] = (),
    all: bool = False,
    today: bool = False,
    case: str | None = None,
    match: str | None = None,
    fail_if_output: str | None = None,
    timeout: float | None = None,
    repeat: int | None = None,
    python: str | None = None,
    pre: bool = False,
    good_env: StrPath | None = None,
    bad_env: StrPath | None = None,
    command: Sequence[str] = (),
    git: StrPath | None = None,
    tries: int | None = None,
    build: bool = False,
    build_command: str | None = None,
    nightly: bool = False,
    block: int | None = None,
    shim: StrPath | Sequence[StrPath] | None = None,
    no_shim: bool = False,
    **options: Unpack[Options],
) -> Answer:
    """Find the releases that broke or fixed a repro.

    Each keyword is the flag of its name, but `first` is `--from`, `last` is `--to`, `requirements`
    are `--with`, and `command` is what follows `--`.
    """
    asked = Question(
        repro=os.fspath(repro) if repro else None,
        package=package,
        good=good,
        bad=bad,
        first=first,
        last=last,
        requirements=texts(requirements),
        all=all,
        today=today,
        case=case,
        match=match,
        fail_if_output=fail_if_output,
        timeout=timeout,
        repeat=repeat,
        python=python,
        pre=pre,
        good_env=Path(good_env) if good_env else None,
        bad_env=Path(bad_env) if bad_env else None,
        block=block,
        shim=None if shim is None else tuple(map(Path, texts(shim))),
        no_shim=no_shim,
        git=Path(git) if git else None,
        tries=tries,
        build=build,
        build_command=build_command,
        nightly=nightly,
        command=texts(command),
    ).checked()
    with Session(options | {"refresh": True} if today else options) as session:
        if asked.git:
            Clone(asked.git)  # a wrong path is said before the search
        runnable = _runnable(asked, session)
        if runnable.inferred:
            session.progress(f"no header, so installing: {', '.join(runnable.repro.dependencies)}")
        runnable = as_last_run(runnable, session.store.repro(runnable.repro.name))
        found, runnable = _answer(asked, runnable, session)
        more = [f"--env={name}" for name in session.prober.settings.passed]
        more += [f"--find-links={Path(each).name}" for each in texts(options.get("find_links"))]
        more += model_flags(options)
    again = replace(asked, repro=runnable.repro.origin).as_command(more)
    found = replace(
        found, case=case, notes=(*runnable.notes, *side_file_notes(runnable), *found.notes)
    )
    return Answer(found, again, () if runnable.shelved else runnable.side_files)


def _answer(
    asked: Question, runnable: Runnable, session: Session
) -> tuple[answers.Answer, Runnable]:
    """The search starts again if a side file proves to be an old output."""
    python = axis_version("python", asked.python or runnable.repro.default_python(), "--python")
    prober = session.prober
    search = _search(asked, prober, runnable, python)
    try:
        if asked.good_env and asked.bad_env:
            backend = prober.environments.sources.torch_backend
            files = read_pair(asked.good_env, asked.bad_env, python, backend)
            found = find_culprit(search, *files, python, pre=asked.pre)
        else:
            found = _along_releases(asked, search, prober, python)
        return narrowed(session, asked, search, found), runnable
    except OldOutputError as error:
        return _answer(asked, script.without_outputs(runnable, error.outputs), session)


def _runnable(asked: Question, session: Session) -> Runnable:
    given = [*filter(None, [asked.package]), *(each.name for each in asked.parsed_requirements)]
    if not asked.repro:
        repro = Repro(
            name=Path(asked.command[0]).name if len(asked.command) == 1 else "the command",
            text="",
            code=digest(asked.command),
            dependencies=(*given[:1], *{"pytest"}.intersection(asked.command[:3])),
        )
        return Runnable(repro=repro, command=asked.command)
    pins = {each.name: v for each in asked.parsed_requirements if (v := exact_version(each))}
    shims = Shims(ours=not asked.no_shim, files=asked.shim or ())
    opener = Opener(
        session,
        Given(
            package=asked.package or "",
            packages=given,
            pinned=pins.keys() - {asked.package},
            infer=not asked.good_env,
            shims=shims,
        ),
        block=asked.block,
        shimmed=asked.shim is not None,
        failing=lambda repro: _failing(asked, repro),
        pins=pins,
    )
    runnable = opener.open(asked.repro, session.config.repros)
    opener.refuse_unused_flags()
    opener.warn()
    if runnable.repro.suite and not asked.case:
        raise InputError(f"{asked.repro} is a suite; choose one of its cases with --case NAME")
    return runnable


def _failing(asked: Question, repro: Repro) -> Request:
    """Where the bug is known to show: by the user's word, or else by the report's."""
    python = axis_version("python", asked.python or repro.default_python(), "--python")
    if asked.bad_env:
        return Request(
            python=python, mode="exact", pins=read_freeze(asked.bad_env, python).packages
        )
    wanted = {each.name for each in asked.parsed_requirements if each.specifier}
    held = {name: version for name, version in repro.reported.items() if name not in wanted}
    held |= {repro.package: asked.bad} if asked.bad else {}
    return replace(
        repro.request(python), held=held, extra=tuple(map(str, asked.parsed_requirements))
    )


def _search(asked: Question, prober: Prober, runnable: Runnable, python: str) -> Search:
    """The flags decide this search's verdicts. The store keeps the header as it was written."""
    written = runnable.repro
    repro = replace(
        written,
        failure=(asked.match,) if asked.match else written.failure,
        fail_if_output=asked.fail_if_output or written.fail_if_output,
        timeout=asked.timeout or written.timeout,
        repeat=asked.repeat or written.repeat,
        only_prints=written.only_prints and not asked.match and not asked.fail_if_output,
        pass_if_output="" if asked.match or asked.fail_if_output else written.pass_if_output,
    )
    # Without the pattern, a later reader would take a script that only prints for a pass.
    stored = replace(written, fail_if_output=repro.fail_if_output)
    makes_cells = not runnable.command and not asked.good_env and asked.shim is None
    return make_search(
        prober,
        replace(runnable, repro=repro),
        stored if makes_cells else None,
        case=asked.case,
        python=python,
    )


def _along_releases(asked: Question, search: Search, prober: Prober, python: str) -> answers.Answer:
    repro, index = search.runnable.repro, prober.environments.index
    package = asked.package or repro.package
    if not package:
        raise InputError(f"{repro.name} depends on no package; name one with --package NAME")
    if package == repro.cases_from:
        raise InputError(
            f"{repro.name} takes its cases from {package}, whose releases may give one name to "
            f"different tests; hold it with --with {package}==VERSION, and search another package"
        )
    if not repro.allows_python(python):
        raise InputError(
            f"{repro.name} needs Python {repro.requires_python}; choose one with --python"
        )

    if asked.nightly:
        index.nightlies(package, python)  # that it has none is said before the search

    pins: Versions = {}
    extra = []
    for requirement in asked.parsed_requirements:
        version = exact_version(requirement)
        if version and requirement.name != package:
            version = index.require(requirement.name, version, python).version
            if pins.setdefault(requirement.name, version) != version:
                raise InputError(f"--with pins {requirement.name} twice; keep one")
        if requirement.name not in pins or requirement.extras:
            index.releases(requirement.name, python)  # an unknown name is said at once
            if str(requirement) not in repro.dependencies:
                extra.append(str(requirement))
    good, bad = (v and index.require(package, v, python).version for v in (asked.good, asked.bad))
    base = replace(repro.request(python, today=asked.today), pins=pins, extra=tuple(sorted(extra)))
    scope = Scope(
        package=package,
        good=good,
        bad=bad,
        first=asked.first,
        last=asked.last,
        within=base.wanted,
        pre=asked.pre,
        everything=asked.all,
    )
    return bisection.bisect(search, base, scope)
