"""The context that every search uses: a runner for the subject, and the rules that judge it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from matrix.core.lock import Request
from matrix.core.release import Release
from matrix.core.repro import Repro
from matrix.core.versions import Versions
from matrix.judge.trial import Observed, Tester, Trial
from matrix.judge.verdict import Rules
from matrix.search.candidates import Scope
from matrix.search.confirm import CONFIRMING
from matrix.search.line import BuildTest, Line, release_line, search_line


class Runner(Protocol):
    """The runner of one subject: a search's only access to processes, indexes and the store."""

    @property
    def budget(self) -> int:
        """The maximum number of runs of one build."""

    def observe(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Observed]:
        """Run the subject under each request, as many times as `runs` says if that is given.

        The requests are independent, and may run at once.
        """

    def resolve(self, requests: Sequence[Request]) -> list[Versions]:
        """Return the packages of each request's lock, without installing or running anything."""

    def releases(self, package: str) -> Sequence[Release]: ...

    def unavailable(self, package: str) -> Mapping[str, str]:
        """Return the releases that cannot be run, each with the reason."""

    def width(self) -> int:
        """Return how many builds are worth testing at once."""

    def show(self, line: Line, trials: Mapping[str, Trial]) -> None:
        """Show the user the search's progress."""

    def refuse_if_unrunnable(self, trials: Sequence[Trial]) -> None:
        """Raise `InputError` if these first trials show that no release could run the subject."""


@dataclass(frozen=True)
class Search:
    """A runner and its rules, with the steps that all searches share."""

    runner: Runner
    rules: Rules
    known_to_fail: bool = False
    """Whether the bug is known to exist, so all releases are run if a sample does not show it."""
    seen: dict[str, Observed] = field(default_factory=dict)
    """Everything that this search has observed, by lock."""

    @property
    def repro(self) -> Repro:
        return self.rules.repro

    def observe(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Observed]:
        observed = self.runner.observe(requests, runs)
        self.seen.update((repr(result.resolution.lock), result) for result in observed)
        return observed

    def tester(self, rules: Rules) -> Tester:
        """Return a function that runs requests and judges them by `rules`."""
        return lambda requests, runs=(): [e.judge(rules) for e in self.observe(requests, runs)]

    def line(self, scope: Scope, versions: Sequence[str]) -> Line:
        """Return the line with these candidates, on which all other releases are skipped."""
        others = {release.label: "excluded" for release in self.runner.releases(scope.package)}
        others |= self.runner.unavailable(scope.package)
        return release_line(scope.package, versions, others, pre=scope.pre)

    def along(
        self, line: Line, seeds: Iterable[int], test: BuildTest, good: str | None
    ) -> dict[str, Trial]:
        """Narrow and confirm every change along a line, starting at the positions `seeds`."""
        runner = self.runner
        return search_line(line, seeds, self.shown(line, test), runner.budget, [good], runner.width)

    def shown(self, line: Line, test: BuildTest) -> BuildTest:
        """Wrap `test` so that it shows the progress after each round."""
        trials: dict[str, Trial] = {}

        def showing(wanted: Mapping[str, int]) -> list[Trial]:
            trials.update(zip(wanted, test(wanted), strict=True))
            self.runner.show(line, trials)
            return [trials[name] for name in wanted]

        return showing

    def retry_until_it_fails(self, test: Tester, bad: Request) -> Trial:
        """Test a request that the user says fails, retrying a pass, as the bug may be flaky."""
        for runs in (1, 2, CONFIRMING, 2 * CONFIRMING, 4 * CONFIRMING):
            (trial,) = test([bad], [min(runs, self.runner.budget)])
            if trial.judgement.verdict != "pass":
                break
        return trial
