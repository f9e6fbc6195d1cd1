"""Carry out the options of `bisect`: load the subject, search, and narrow what was found."""

from dataclasses import replace

from matrix.api.bisect_options import BisectOptions
from matrix.builds.narrowing import narrowed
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


def load_subject(asked: BisectOptions, session: Session, projects: Projects) -> Subject:
    wanted = asked.parsed_requirements
    packages = [*filter(None, [asked.package]), *(each.name for each in wanted)]
    if not asked.repro:
        return projects.joined_to(Command.of(asked.command, packages))
    loader = Loader(
        session=session,
        projects=projects,
        folder=session.config.repros,
        package=asked.package or "",
        packages=packages,
        pins={each.name: version for each in wanted if (version := exact_version(each))},
        infer=not asked.good_env,
        block=asked.block,
        shim=asked.shim,
        no_shim=asked.no_shim,
        failing=lambda repro: _failing(asked, repro),
    )
    subject = loader.load_one(asked.repro)
    subject.check_options(case=asked.case, fail_if_output=asked.fail_if_output)
    return subject


def answer_to(
    asked: BisectOptions, written: Subject, session: Session, projects: Projects
) -> Answer:
    """Search for a subject's transitions, and start again if a side file proves to be an output."""
    python, subject = asked.python_for(written.repro), _with_flags(asked, written)
    # The store keeps the header as it was written, and not this search's flags. The one exception
    # is this pattern: without it, a later reader would take a script that only prints for a pass.
    stored = replace(written.repro, fail_if_output=subject.repro.fail_if_output)
    arguments = subject.arguments(asked.case)
    runner = SubjectRunner(
        session, subject, python, arguments, stored if asked.makes_cells else None
    )
    if asked.good_env and asked.bad_env:
        backend = session.environments.sources.torch_backend
        files = read_pair(asked.good_env, asked.bad_env, python, backend, projects.needs)
        found = subject.search_environments(runner, Sides.exactly(*files, python), pre=asked.pre)
    else:
        found = subject.search_releases(runner, _plan(asked, runner))
    if runner.subject is not subject:
        trimmed = written.without_files(runner.subject.repro.outputs)
        return answer_to(asked, trimmed, session, projects)
    found = subject.describe(narrowed(runner, asked.narrowing, found))
    return replace(found, case=asked.case, notes=(*subject.notes, *found.notes))


def _with_flags(asked: BisectOptions, subject: Subject) -> Subject:
    """Return the subject with the flags in place of what its header says."""
    written, has_pattern = subject.repro, bool(asked.match or asked.fail_if_output)
    repro = replace(
        written,
        failure=(asked.match,) if asked.match else written.failure,
        fail_if_output=asked.fail_if_output or written.fail_if_output,
        timeout=asked.timeout or written.timeout,
        repeat=asked.repeat or written.repeat,
        only_prints=written.only_prints and not has_pattern,
        pass_if_output="" if has_pattern else written.pass_if_output,
    )
    return with_measure(replace(subject, repro=repro), **{key: getattr(asked, key) for key in KEYS})


def _failing(asked: BisectOptions, repro: Repro) -> Request:
    """Where the bug is known to show: by the user's word, or else by the report's."""
    python = asked.python_for(repro)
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


def _plan(asked: BisectOptions, runner: SubjectRunner) -> bisection.Plan:
    repro, python, index = runner.subject.repro, runner.python, runner.session.environments.index
    package = asked.package or repro.package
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
    return bisection.plan(runner.search(), base, scope)
