"""Run one subject for a search: the real implementation of `search.Runner`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from matrix.core.job import Job
from matrix.core.lock import Request, Resolution
from matrix.core.release import Release
from matrix.core.repro import Repro
from matrix.core.versions import Versions
from matrix.engine.outputs import without_old_outputs
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.judge.trial import Observed, Trial
from matrix.judge.verdict import Rules
from matrix.search import preflight
from matrix.search.line import Line, progress_line
from matrix.search.search import Search


class SubjectRunner:
    def __init__(
        self,
        session: Session,
        subject: Subject,
        python: str,
        arguments: tuple[str, ...] = (),
        stored: Repro | None = None,
    ) -> None:
        """`stored` is the repro as the store is to show it. Without it, the runs make no cells."""
        self.session, self.python, self.arguments, self.stored = session, python, arguments, stored
        self.subject = subject
        """It is replaced when one of its side files proves to be an old output."""
        self._index, self._job_runner = session.environments.index, session.job_runner

    @property
    def budget(self) -> int:
        return self._job_runner.settings.most_runs

    def search(self, rules: Rules | None = None) -> Search:
        return Search(self, rules or self.subject.rules(), self.subject.known_to_fail)

    def with_arguments(self, arguments: tuple[str, ...]) -> "SubjectRunner":
        return SubjectRunner(self.session, self.subject, self.python, arguments, self.stored)

    def observe(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Observed]:
        if self.stored and self.stored.code == self.subject.repro.code:
            self._job_runner.register(self.stored, self.subject.files)
        asked = list(zip(self._jobs(runs or [1] * len(requests)), requests, strict=True))
        observed = self.subject.observe(self._job_runner, asked)
        trimmed = without_old_outputs(self._job_runner, self.subject, observed)
        if trimmed is self.subject:
            return observed
        self.subject = trimmed
        return self.observe(requests, runs)

    def observe_in(self, locks: Sequence[Resolution], runs: Sequence[int]) -> list[Observed]:
        """Run it in locks that are already resolved, such as those with a build of our own."""
        return self._job_runner.observe(list(zip(self._jobs(runs), locks, strict=True)))

    def resolve(self, requests: Sequence[Request]) -> list[Versions]:
        resolutions, _ = self._job_runner.resolve(requests)
        return [each.lock.packages if each and each.lock else {} for each in resolutions]

    def releases(self, package: str) -> Sequence[Release]:
        return self._index.releases(package, self.python)

    def unavailable(self, package: str) -> Mapping[str, str]:
        return self._index.unavailable(package, self.python)

    def width(self) -> int:
        return self._job_runner.width()

    def show(self, line: Line, trials: Mapping[str, Trial]) -> None:
        self.session.progress.status(progress_line(line, trials))

    def refuse_if_unrunnable(self, trials: Sequence[Trial]) -> None:
        job = self.subject.job(self.arguments)
        preflight.refuse_if_unrunnable(trials, job, inferred=self.subject.inferred)

    def _jobs(self, counts: Iterable[int]) -> list[Job]:
        job = self.subject.job(self.arguments)
        return [replace(job, at_least=count) for count in counts]


def try_out(session: Session, subject: Subject, request: Request, runs: int = 1) -> Trial:
    """Run and judge a subject with the request's pins and the subject's own dependencies."""
    own = replace(request, dependencies=tuple(sorted(subject.repro.dependencies)))
    (seen,) = session.job_runner.probe([(replace(subject.job(), at_least=runs), own)])
    return seen.judge(subject.rules())
