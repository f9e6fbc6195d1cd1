"""The `bisect` function and its result types."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from rich.text import Text

from matrix.api.bisect_options import BisectOptions
from matrix.api.search import answer_to, load_subject
from matrix.builds.clone import Clone
from matrix.core.config import axis_version
from matrix.core.findings import Proof
from matrix.core.versions import version_key
from matrix.engine.session import Options, Session, StrPath, texts
from matrix.engine.subject import Subject
from matrix.render.answer_document import answer_document, how_to_repeat
from matrix.render.answer_json import answer_json
from matrix.render.document import as_markdown, as_text
from matrix.render.wording import headline, what_fails
from matrix.search import answer as answers
from matrix.subjects.model.references import model_flags
from matrix.subjects.model.standalone import standalone_scripts
from matrix.subjects.project.projects import Projects
from matrix.subjects.script.notes import own_side_files


@dataclass(frozen=True, kw_only=True)
class Transition:
    """A change of verdict, or a step in a measurement, between two releases."""

    kind: Literal["broke", "fixed", "changed", "worse", "better"]
    package: str
    before: str
    after: str
    between: tuple[str, ...]
    """The releases inside the range that were inconclusive or could not be run."""
    summary: str
    blame: Literal["confirmed", "elsewhere", "unknown"]
    cause: tuple[str, ...]
    commit: Proof | None = None
    nightly: tuple[str, str] | None = None
    tests: tuple[str, ...] = ()
    """The project's tests that changed in this transition."""
    ratio: float | None = None
    """For a measurement, the value at `after` divided by that at `before`. See `interval`."""
    interval: tuple[float, float] | None = None


class Answer:
    """The result of a bisection. `str()` gives what the command prints."""

    def __init__(self, found: answers.Answer, command: str, script: Callable[[], Subject]) -> None:
        self._found, self._command, self._script = found, command, script
        self.headline: str = headline(found)
        self.found: bool = found.found
        """True if the search found a break, a fix or a single culprit."""
        self.package: str | None = found.package
        self.transitions: tuple[Transition, ...] = tuple(
            public_transition(transition, part.tests)
            for part in found.parts or [found]
            for transition in part.transitions
        )

    def json(self) -> str:
        return answer_json(self._found)

    def markdown(self) -> str:
        script = self._script()
        found = self._found
        if script.repro.code != found.repro.code:
            found = replace(found, side_files=own_side_files(script.files))
        repeating = how_to_repeat(found, script.repro, self._command)
        return as_markdown([*answer_document(self._found), *repeating])

    def __rich__(self) -> Text:
        return as_text(answer_document(self._found))

    def __str__(self) -> str:
        return self.__rich__().plain

    def __repr__(self) -> str:
        return f"<Answer {self.headline}>"


def public_transition(transition: answers.Transition, tests: tuple[str, ...] = ()) -> Transition:
    """Convert the search's internal transition to the public type."""
    return Transition(
        kind=transition.kind,
        package=transition.package,
        before=transition.before,
        after=transition.after,
        between=tuple(sorted([*transition.between, *transition.passed_over], key=version_key)),
        summary=what_fails(transition),
        blame=transition.blame.status,
        cause=transition.blame.cause,
        commit=transition.commit,
        nightly=transition.nightly,
        tests=tests,
        ratio=transition.ratio.value if transition.ratio else None,
        interval=(transition.ratio.low, transition.ratio.high) if transition.ratio else None,
    )


def bisect(repro: StrPath | None = None, **keywords: Any) -> Answer:
    """Find the releases that broke or fixed a repro.

    The keywords are the fields of `BisectOptions` and of `Options`. Each matches its flag's name,
    but `first` is `--from`, `last` is `--to`, `requirements` are `--with`, and `command` is what
    follows `--`.
    """
    bisect_options, options = BisectOptions.split({"repro": repro and os.fspath(repro), **keywords})
    with Session(options | {"refresh": True} if bisect_options.today else options) as session:
        if bisect_options.git:
            Clone(bisect_options.git)  # This reports a wrong path before the search starts.
            bisect_options.narrowing.commits()
            session.job_runner.settings.require_sandbox()
        projects = Projects(
            session,
            bisect_options.projects,
            bisect_options.python and axis_version("python", bisect_options.python, "--python"),
        )
        subject = load_subject(bisect_options, session, projects)
        if subject.inferred:
            session.progress(f"installing what it imports: {', '.join(subject.repro.dependencies)}")
        answer = answer_to(bisect_options, subject, session, projects)
        flags = [f"--env={name}" for name in session.job_runner.settings.passed]
        flags += [
            f"--find-links={Path(location).name}" for location in texts(options.get("find_links"))
        ]
        flags += [
            f"--{name.replace('_', '-')}" for name in ("sandbox", "no_sandbox") if options.get(name)
        ]
        flags += [f"--backend={Path(file).name}" for file in texts(options.get("backend"))]
        flags += model_flags(options)
    requirements = (*projects.labels, *map(str, bisect_options.parsed_requirements))
    command = replace(
        bisect_options, repro=subject.repro.origin, requirements=requirements
    ).as_command(flags)
    return Answer(answer, command, partial(_script_to_show, subject, answer, options))


def _script_to_show(subject: Subject, answer: answers.Answer, options: Options) -> Subject:
    """Return the subject, or for a suite's case a script that stands alone."""
    ran = [trial for trial in answer.trials.values() if trial.judgement.observation]
    if not (subject.traits.has_outcomes and ran):
        return subject
    trial = answer.transitions[-1].failing if answer.transitions else ran[-1]
    assert trial.judgement.observation
    with Session(options) as session:
        (case,) = trial.judgement.observation.arguments
        return standalone_scripts(session, subject, case, trial.resolution)[-1]
