"""`bisect`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack

from rich.text import Text

from matrix.api.answering import answer_to, open_repro
from matrix.api.models import model_flags
from matrix.api.projects import Projects
from matrix.api.question import Question
from matrix.api.session import Options, Session, StrPath, texts
from matrix.intake.clone import Clone
from matrix.intake.config import axis_version
from matrix.model.commit import Proof
from matrix.model.versions import version_key
from matrix.report.answer_json import answer_json
from matrix.report.answer_markdown import answer_markdown
from matrix.report.answer_terminal import answer_lines
from matrix.report.remarks import side_file_notes, taken_along
from matrix.report.wording import headline, what_fails
from matrix.run.outputs import as_last_run
from matrix.search import answer as answers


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

    def __init__(self, found: answers.Answer, command: str, side_files: Iterable[str]) -> None:
        self._found, self._command, self._side_files = found, command, side_files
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
        return answer_markdown(self._found, self._command, self._side_files)

    def __rich__(self) -> Text:
        return Text("\n").join(answer_lines(self._found))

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
    measure: str | None = None,
    higher_is_better: bool = False,
    count_imports: bool = False,
    threshold: float | None = None,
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
        measure=measure,
        higher_is_better=higher_is_better,
        count_imports=count_imports,
        threshold=threshold,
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
            session.prober.settings.require_sandbox()
        projects = Projects(
            session,
            asked.projects,
            asked.python and axis_version("python", asked.python, "--python"),
        )
        runnable = open_repro(asked, session, projects)
        if runnable.inferred:
            session.progress(f"no header, so installing: {', '.join(runnable.repro.dependencies)}")
        runnable = as_last_run(runnable, session.store.repro(runnable.repro.name))
        found, runnable = answer_to(asked, runnable, session, projects)
        more = [f"--env={name}" for name in session.prober.settings.passed]
        more += [f"--find-links={Path(each).name}" for each in texts(options.get("find_links"))]
        more += [
            f"--{name.replace('_', '-')}" for name in ("sandbox", "no_sandbox") if options.get(name)
        ]
        more += model_flags(options)
    named = (*runnable.repro.projects, *map(str, asked.parsed_requirements))
    again = replace(asked, repro=runnable.repro.origin, requirements=named).as_command(more)
    found = replace(
        found, case=case, notes=(*runnable.notes, *side_file_notes(runnable), *found.notes)
    )
    return Answer(found, again, taken_along(runnable))
