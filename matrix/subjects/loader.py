"""Turn what `--repro` names into subjects, and stored repros back into subjects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from matrix import subjects
from matrix.core.lock import Request
from matrix.core.repro import Repro
from matrix.core.utils.files import STDIN, read_input
from matrix.core.versions import Versions
from matrix.engine.outputs import as_last_run
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Session
from matrix.engine.subject import Subject, shared_fields
from matrix.errors import InputError
from matrix.search import bisection
from matrix.search.candidates import Scope
from matrix.subjects.measure.subject import with_measure
from matrix.subjects.model.subject import refuse_several_models, refuse_unused_flags
from matrix.subjects.project.projects import Projects
from matrix.subjects.script.loading import find, scripts_in


def _all_releases(runner: SubjectRunner) -> bisection.Plan:
    repro = runner.subject.repro
    if not repro.package:
        raise InputError(f"{repro.name} depends on no package")
    request = repro.request(runner.python)
    return bisection.plan(
        runner.search(), request, Scope(package=repro.package, within=request.wanted)
    )


@dataclass(kw_only=True)
class Loader:
    """A loader of subjects, which holds the options that were given with `--repro`.

    Every kind of subject reads the options that concern it.
    """

    session: Session
    projects: Projects
    folder: Path
    """The folder where repros are looked up by name."""
    package: str = ""
    """The package to search."""
    packages: Sequence[str] = ()
    """All the packages that the user named."""
    pins: Versions = field(default_factory=dict)
    infer: bool = True
    """False if the user supplies complete environments, so dependencies need not be inferred."""
    block: int | None = None
    shim: Sequence[Path] | None = None
    no_shim: bool = False
    python: str | None = None
    plan: Callable[[SubjectRunner], bisection.Plan] = _all_releases
    """A function that returns the releases in which a subject's bug is to be looked for."""
    bad_environment: Callable[[Repro], Request] | None = None
    """A function that returns the environment that shows the bug, if the user gave one."""
    _texts: dict[Path, str] = field(default_factory=dict)

    @property
    def all_packages(self) -> list[str]:
        """The named packages and the user's projects, so that imports of a project are known."""
        return [*self.packages, *self.projects.names]

    def load_all(self, arguments: Sequence[str]) -> list[Subject]:
        """Load the named subjects, or else every script in the folder that is not a suite."""
        loaded = [
            s for each in arguments or map(str, scripts_in(self.folder)) for s in self._load(each)
        ]
        distinct = {(s.repro.name, s.repro.text, s.repro.code): s for s in loaded}.values()
        selected = [each for each in distinct if arguments or not each.traits.has_outcomes]
        if not selected:
            step = "add one, name one with --repro, or run ours with --shipped"
            raise InputError(f"no repro in {self.folder}/; {step}")
        names = [each.repro.name for each in selected]
        if duplicate := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"two repros are named {duplicate}; rename one of the files")
        refuse_unused_flags(self.session.options, selected)
        return selected

    def load_one(self, argument: str) -> Subject:
        """Load a subject as it last ran, without the data files that proved to be its outputs."""
        refuse_several_models(argument, self.folder)
        subject = self.load_all([argument])[0]
        return as_last_run(subject, self.session.store.repro(subject.repro.name))

    def read(self, argument: str) -> tuple[Path, str]:
        """Return the file that an argument names, and its text. Standard input is read once."""
        path = find(argument, self.folder)
        if path not in self._texts:
            self._texts[path] = read_input(path)
        return Path("report") if argument == STDIN else path, self._texts[path]

    def finish(self, subject: Subject) -> Subject:
        """Give a subject the user's projects, and the class that its `Repro.kind` names."""
        return specialised(self.projects.add_to(subject))

    def _load(self, argument: str) -> list[Subject]:
        try:
            found: list[Subject] = next(filter(None, (f.load(argument, self) for f in _folders())))
        except RecursionError:
            raise InputError(f"{argument} is nested too deeply to be read; flatten it") from None
        if argument == STDIN:
            found = [replace(each, repro=replace(each.repro, origin=STDIN)) for each in found]
        return found


def restore(repro: Repro) -> Subject:
    """Build a subject from a stored repro. It can judge stored runs, but has no files to run."""
    return specialised(Subject(repro=repro))


def specialised(subject: Subject) -> Subject:
    """Return the subject as the class that its `Repro.kind` names, wrapped if it is measured."""
    kind = _kinds().get(subject.repro.kind, Subject)
    return with_measure(subject if isinstance(subject, kind) else kind(**shared_fields(subject)))


@cache
def _folders() -> list[ModuleType]:
    return [import_module(f"{subjects.__name__}.{name}.subject") for name in subjects.FOLDERS]


@cache
def _kinds() -> dict[str, type[Subject]]:
    return {name: kind for folder in _folders() for name, kind in folder.KINDS.items()}
