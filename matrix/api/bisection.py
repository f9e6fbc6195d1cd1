"""`bisect`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from rich.text import Text

from matrix.api.bisect_options import BisectOptions
from matrix.api.search import answer_to, load_subject
from matrix.builds.clone import Clone
from matrix.core.config import axis_version
from matrix.core.findings import Proof
from matrix.core.versions import version_key
from matrix.engine.session import Session, StrPath, texts
from matrix.render.answer_document import answer_document, how_to_repeat
from matrix.render.answer_json import answer_json
from matrix.render.document import as_markdown, as_text
from matrix.render.wording import headline, what_fails
from matrix.search import answer as answers
from matrix.subjects.model.references import model_flags
from matrix.subjects.project.projects import Projects


@dataclass(frozen=True, kw_only=True)
class Transition:
    kind: Literal["broke", "fixed", "changed", "worse", "better"]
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
    tests: tuple[str, ...] = ()
    """Those of a project's tests that it is about."""
    ratio: float | None = None
    """For a step of a measure: `after` to `before`, with its interval."""
    interval: tuple[float, float] | None = None


class Answer:
    """What a search found. `str()` gives what the command prints."""

    def __init__(self, found: answers.Answer, command: str) -> None:
        self._found, self._command = found, command
        self.headline: str = headline(found)
        self.found: bool = found.found
        """Whether it found a break, a fix or one culprit."""
        self.package: str | None = found.package
        self.transitions: tuple[Transition, ...] = tuple(
            public_transition(each, part.tests)
            for part in found.parts or [found]
            for each in part.transitions
        )

    def json(self) -> str:
        return answer_json(self._found)

    def markdown(self) -> str:
        return as_markdown(
            [*answer_document(self._found), *how_to_repeat(self._found, self._command)]
        )

    def __rich__(self) -> Text:
        return as_text(answer_document(self._found))

    def __str__(self) -> str:
        return self.__rich__().plain

    def __repr__(self) -> str:
        return f"<Answer {self.headline}>"


def public_transition(found: answers.Transition, tests: tuple[str, ...] = ()) -> Transition:
    return Transition(
        kind=found.kind,
        package=found.package,
        before=found.before,
        after=found.after,
        between=tuple(sorted([*found.between, *found.passed_over], key=version_key)),
        summary=what_fails(found),
        blame=found.blame.status,
        cause=found.blame.cause,
        commit=found.commit,
        nightly=found.nightly,
        tests=tests,
        ratio=found.ratio.value if found.ratio else None,
        interval=(found.ratio.low, found.ratio.high) if found.ratio else None,
    )


def bisect(repro: StrPath | None = None, **keywords: Any) -> Answer:
    """Find the releases that broke or fixed a repro.

    The keywords are the fields of `BisectOptions` and of `Options`. Each is the flag of its name,
    but `first` is `--from`, `last` is `--to`, `requirements` are `--with`, and `command` is what
    follows `--`.
    """
    asked, options = BisectOptions.split({"repro": repro and os.fspath(repro), **keywords})
    with Session(options | {"refresh": True} if asked.today else options) as session:
        if asked.git:
            Clone(asked.git)  # a wrong path is said before the search
            session.job_runner.settings.require_sandbox()
        projects = Projects(
            session,
            asked.projects,
            asked.python and axis_version("python", asked.python, "--python"),
        )
        subject = load_subject(asked, session, projects)
        if subject.inferred:
            session.progress(f"no header, so installing: {', '.join(subject.repro.dependencies)}")
        found = answer_to(asked, subject, session, projects)
        more = [f"--env={name}" for name in session.job_runner.settings.passed]
        more += [f"--find-links={Path(each).name}" for each in texts(options.get("find_links"))]
        more += [
            f"--{name.replace('_', '-')}" for name in ("sandbox", "no_sandbox") if options.get(name)
        ]
        more += model_flags(options)
    named = (*projects.labels, *map(str, asked.parsed_requirements))
    again = replace(asked, repro=subject.repro.origin, requirements=named).as_command(more)
    return Answer(found, again)
