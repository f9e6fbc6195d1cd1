"""From a question to its answer: open the repro, and choose the search."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from matrix.api.narrowing import narrowed
from matrix.api.opening import Opener
from matrix.api.projects import Projects
from matrix.api.question import Question
from matrix.api.searching import OldOutputError, make_search, measured
from matrix.api.session import Session
from matrix.errors import InputError
from matrix.grid.measuring import make_meter
from matrix.intake import measures, script
from matrix.intake.config import axis_version
from matrix.intake.freeze import read_freeze, read_pair
from matrix.intake.measures import measure_of
from matrix.intake.reports.packages import Given
from matrix.intake.stand_ins import Shims
from matrix.model.lock import Request
from matrix.model.measure import STAGES, Measure
from matrix.model.repro import Repro, Runnable
from matrix.model.versions import Versions, exact_version
from matrix.plumbing.files import digest
from matrix.run.probe import Prober
from matrix.search import answer as answers
from matrix.search import bisection
from matrix.search.bisection import Search
from matrix.search.by_test import Names, Searching, Tests, along_releases
from matrix.search.candidates import Scope
from matrix.search.culprit import find_culprit
from matrix.search.output_changes import with_output_changes
from matrix.search.sides import Sides, sides_for
from matrix.search.steps import measure_sides
from matrix.search.upgrade import find_causes


def answer_to(
    asked: Question, runnable: Runnable, session: Session, projects: Projects
) -> tuple[answers.Answer, Runnable]:
    """The search starts again if a side file proves to be an old output."""
    python = axis_version("python", asked.python or runnable.repro.default_python(), "--python")
    prober, arguments = session.prober, runnable.repro.arguments(asked.case)
    searching = partial(_search, asked, prober, runnable, python)
    try:
        if asked.good_env and asked.bad_env:
            backend = prober.environments.sources.torch_backend
            files = read_pair(asked.good_env, asked.bad_env, python, backend, projects.needs)
            found = _between(asked, prober, searching, arguments, Sides.exactly(*files, python))
        else:
            found = _along(asked, prober, searching, arguments, python)
    except OldOutputError as error:
        return answer_to(asked, script.without_outputs(runnable, error.outputs), session, projects)
    parts = [narrowed(session, asked, searching(_ran(each)), each) for each in found.parts]
    found = narrowed(session, asked, searching(arguments), found)
    return replace(found, parts=tuple(parts)), runnable


def _between(
    asked: Question, prober: Prober, searching: Searching, arguments: Names, sides: Sides
) -> answers.Answer:
    repro = (search := searching(arguments)).runnable.repro
    if repro.tests:
        return find_causes(Tests(repro, searching), sides, pre=asked.pre)
    if repro.measure:
        meter = make_meter(prober, search.runnable, arguments)
        return measure_sides(search, sides_for(search, sides), meter, pre=asked.pre)
    return find_culprit(search, sides_for(search, sides), pre=asked.pre)


def _along(
    asked: Question, prober: Prober, searching: Searching, arguments: Names, python: str
) -> answers.Answer:
    repro = (search := searching(arguments)).runnable.repro
    planned = _plan(asked, search, prober, python)
    if repro.tests:
        return along_releases(Tests(repro, searching), planned)
    if repro.measure:
        return measured(
            prober, search, planned, arguments, keep=asked.makes_cells and not arguments
        )
    return with_output_changes(search, planned, bisection.bisect(search, planned))


def _ran(answer: answers.Answer) -> tuple[str, ...]:
    return next((each.arguments for each in answer.transitions), ())


def open_repro(asked: Question, session: Session, projects: Projects) -> Runnable:
    given = [*filter(None, [asked.package]), *(each.name for each in asked.parsed_requirements)]
    if not asked.repro:
        repro = Repro(
            name=Path(asked.command[0]).name if len(asked.command) == 1 else "the command",
            text="",
            code=digest(asked.command),
            dependencies=(*given[:1], *{"pytest"}.intersection(asked.command[:3])),
        )
        return projects.joined_to(Runnable(repro=repro, command=asked.command))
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
        projects=projects,
    )
    runnable = opener.open(asked.repro, session.config.repros)
    opener.refuse_unused_flags()
    if runnable.repro.suite and not asked.case:
        raise InputError(f"{asked.repro} is a suite; choose one of its cases with --case NAME")
    if runnable.repro.tests and (asked.case or asked.fail_if_output):
        flag = "--case" if asked.case else "--fail-if-output"
        raise InputError(f"{flag} is for a script; name one test as in --repro FILE::TEST")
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


def _search(
    asked: Question, prober: Prober, runnable: Runnable, python: str, arguments: tuple[str, ...]
) -> Search:
    """The flags decide this search's verdicts. The store keeps the header as it was written."""
    written = runnable.repro
    repro = replace(
        written,
        failure=(asked.match,) if asked.match else written.failure,
        fail_if_output=asked.fail_if_output or written.fail_if_output,
        timeout=asked.timeout or written.timeout,
        repeat=asked.repeat or written.repeat,
        only_prints=written.only_prints and not asked.match and not asked.fail_if_output,
        measure=_measure(asked, written),
        pass_if_output="" if asked.match or asked.fail_if_output else written.pass_if_output,
    )
    # Without the pattern, a later reader would take a script that only prints for a pass.
    stored = replace(written, fail_if_output=repro.fail_if_output)
    return make_search(
        prober,
        replace(runnable, repro=repro),
        stored if asked.makes_cells else None,
        arguments,
        python=python,
    )


def _measure(asked: Question, repro: Repro) -> Measure | None:
    found = measure_of(repro.measure, "--", **{key: getattr(asked, key) for key in measures.KEYS})
    if found and (repro.suite or repro.tests):
        raise InputError(
            f"--measure takes a script, a model or a command, and {repro.name} is none"
        )
    if found and found.what in STAGES and not repro.reference:
        raise InputError(f"--measure {found.what} is for a model; for a script, measure its time")
    return found


def _plan(asked: Question, search: Search, prober: Prober, python: str) -> bisection.Plan:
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
    return bisection.plan(search, base, scope)
