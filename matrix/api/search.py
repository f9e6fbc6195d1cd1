"""The steps of `bisect`: load the subject, search, and narrow down the result."""

from dataclasses import replace
from functools import partial

from matrix.api.bisect_options import BisectOptions
from matrix.builds.narrowing import narrowed
from matrix.core.config import axis_version
from matrix.core.lock import Request
from matrix.core.repro import Repro
from matrix.core.versions import Versions, exact_version
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.envs.freeze import read_freeze, read_pair
from matrix.errors import InputError
from matrix.search import bisection
from matrix.search.answer import Answer
from matrix.search.candidates import Scope
from matrix.search.sides import Sides
from matrix.subjects.loader import Loader
from matrix.subjects.measure.options import KEYS
from matrix.subjects.measure.subject import with_measure
from matrix.subjects.project.projects import Projects
from matrix.subjects.script.script import Command


def load_subject(options: BisectOptions, session: Session, projects: Projects) -> Subject:
    """Load the repro or command to bisect, and check that the options suit it."""
    wanted = options.parsed_requirements
    packages = [*filter(None, [options.package]), *(req.name for req in wanted)]
    if not options.repro:
        return projects.add_to(Command.of(options.command, packages))
    loader = Loader(
        session=session,
        projects=projects,
        folder=session.config.repros,
        package=options.package or "",
        packages=packages,
        pins={req.name: version for req in wanted if (version := exact_version(req))},
        infer=not options.good_env,
        block=options.block,
        shim=options.shim,
        no_shim=options.no_shim,
        python=options.python and axis_version("python", options.python, "--python"),
        plan=partial(_plan, options),
        bad_environment=partial(_bad_environment, options) if options.bad_env else None,
    )
    subject = loader.load_one(options.repro)
    subject.check_options(case=options.case, fail_if_output=options.fail_if_output)
    return subject


def answer_to(
    options: BisectOptions, written: Subject, session: Session, projects: Projects
) -> Answer:
    """Search for a subject's transitions, and start again if a side file turns out to be output."""
    python, subject = options.python_for(written.repro), _with_flags(options, written)
    # The store keeps the header as written, without this search's flags. The exception is
    # --fail-if-output: without it, a later reader would see a script that only prints as a pass.
    stored = replace(written.repro, fail_if_output=subject.repro.fail_if_output)
    arguments = subject.arguments(options.case)
    runner = SubjectRunner(
        session, subject, python, arguments, stored if options.makes_cells else None
    )
    if options.good_env and options.bad_env:
        index = session.environments.index
        files = read_pair(options.good_env, options.bad_env, python, index, projects.needs)
        answer = subject.search_environments(runner, Sides.exactly(*files, python), pre=options.pre)
    else:
        answer = subject.search_releases(runner, _plan(options, runner))
    if runner.subject is not subject:
        trimmed = written.without_files(runner.subject.repro.outputs)
        return answer_to(options, trimmed, session, projects)
    answer = subject.describe(narrowed(runner, options.narrowing, answer))
    return replace(answer, case=options.case, notes=(*subject.notes, *answer.notes))


def _with_flags(options: BisectOptions, subject: Subject) -> Subject:
    """Return the subject with the command's flags overriding its header."""
    written, has_pattern = subject.repro, bool(options.match or options.fail_if_output)
    repro = replace(
        written,
        failure=(options.match,) if options.match else written.failure,
        fail_if_output=options.fail_if_output or written.fail_if_output,
        timeout=options.timeout or written.timeout,
        repeat=options.repeat or written.repeat,
        only_prints=written.only_prints and not has_pattern,
        pass_if_output="" if has_pattern else written.pass_if_output,
        should_raise="" if has_pattern else written.should_raise,
    )
    return with_measure(
        replace(subject, repro=repro), **{key: getattr(options, key) for key in KEYS}
    )


def _bad_environment(options: BisectOptions, repro: Repro) -> Request:
    assert options.bad_env
    python = options.python_for(repro)
    return Request(python=python, mode="exact", pins=read_freeze(options.bad_env, python).packages)


def _plan(options: BisectOptions, runner: SubjectRunner) -> bisection.Plan:
    """Check the package and requirements against the index, and plan the search."""
    repro, python, index = runner.subject.repro, runner.python, runner.session.environments.index
    package = options.package or repro.package
    if not package:
        raise InputError(f"{repro.name} depends on no package; name one with --package NAME")
    if package == runner.subject.traits.cases_from:
        raise InputError(
            f"{repro.name} takes its cases from {package}, whose releases may give one name to "
            f"different tests; hold it with --with {package}==VERSION, and search another package"
        )
    if not repro.allows_python(python):
        raise InputError(
            f"{repro.name} needs Python {repro.requires_python}; choose one with --python"
        )

    if options.nightly:
        # This reports a lack of nightlies before the search starts.
        index.nightlies(package, python)

    pins: Versions = {}
    extra = []
    for requirement in options.parsed_requirements:
        version = exact_version(requirement)
        if version and requirement.name != package:
            version = index.require(requirement.name, version, python).version
            if pins.setdefault(requirement.name, version) != version:
                raise InputError(f"--with pins {requirement.name} twice; keep one")
        if requirement.name not in pins or requirement.extras:
            index.releases(requirement.name, python)  # This reports an unknown name right away.
            if str(requirement) not in repro.dependencies:
                extra.append(str(requirement))
    good, bad = (
        v and index.require(package, v, python).version for v in (options.good, options.bad)
    )
    base = replace(
        repro.request(python, today=options.today), pins=pins, extra=tuple(sorted(extra))
    )
    scope = Scope(
        package=package,
        good=good,
        bad=bad,
        first=options.first,
        last=options.last,
        within=base.wanted,
        pre=options.pre,
        everything=options.all,
    )
    return bisection.plan(runner.search(), base, scope)
