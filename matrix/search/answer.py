"""What a search found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from matrix.core.findings import Blame, Proof, Suspects
from matrix.core.job import MOST_RUNS
from matrix.core.measure import Estimate, Measure, Series
from matrix.core.release import compare_link
from matrix.core.repro import Repro
from matrix.core.versions import Versions, version_key
from matrix.judge.trial import Tester, Trial
from matrix.judge.verdict import Judgement, Rules
from matrix.search import history
from matrix.search.affected import specifier
from matrix.search.blame import check_blame
from matrix.search.confirm import retrying_if_flaky
from matrix.search.line import Line, by_position


@dataclass(frozen=True, kw_only=True)
class Transition:
    kind: history.Kind
    package: str
    before: str
    after: str
    between: tuple[str, ...]
    """Releases that could not tell, and so widen the range."""
    passed_over: dict[str, str]
    """Releases inside the range that are no candidates, such as yanked ones, with the reason."""
    old: Trial
    new: Trial
    blame: Blame
    ratio: Estimate | None = None
    """For a step of this `measure`."""
    measure: Measure | None = None
    suspects: Suspects | None = None
    commit: Proof | None = None
    nightly: tuple[str, str] | None = None
    """The builds on either side of it. One of them may be a release."""
    unnarrowed: tuple[tuple[str, str], ...] = ()
    """Why there is no `commit` or no `nightly`, though that was asked for."""

    @property
    def adjacent(self) -> bool:
        """No release lies inside the range, so the change came with `after`."""
        return not self.between and not self.passed_over

    @property
    def runs(self) -> int:
        """Of the side that has run least."""
        return min(self.old.judgement.runs, self.new.judgement.runs)

    @property
    def failing(self) -> Trial:
        """The side whose failure this is about."""
        return self.old if self.new.judgement.verdict == "pass" else self.new

    @property
    def innocent(self) -> bool:
        """The package is known to have no part in it."""
        return self.blame.status == "elsewhere" and not self.blame.together

    @property
    def identity(self) -> tuple[object, ...]:
        """With a repro's code, this is what a proven commit is stored under."""
        measured = [self.measure.what] if self.measure else []
        return self.arguments, self.package, self.kind, self.before, self.after, *measured

    @property
    def arguments(self) -> tuple[str, ...]:
        run = self.failing.judgement.observation
        return run.arguments if run else ()

    @property
    def compare_link(self) -> str | None:
        return None if self.innocent else compare_link(self.package, self.before, self.after)


@dataclass(frozen=True, kw_only=True)
class OutputChange:
    transition: Transition
    diff: str


@dataclass(frozen=True, kw_only=True)
class Failure:
    """One way of failing that counts as the bug, and the releases that have it."""

    judgement: Judgement
    versions: tuple[str, ...]
    affected: str


@dataclass(frozen=True, kw_only=True)
class Culprits:
    """What a comparison of two environments found."""

    changes: dict[str, tuple[str | None, str | None]]
    """The culprits, each with its version in the good and in the bad environment."""
    differing: int
    independent: bool
    """With several culprits: some of them are enough alone."""
    good: Trial
    bad: Trial
    unsound: bool = False
    """The one change brings the failure about only with its own requirements unmet."""
    back: Versions = field(default_factory=dict)
    """For each culprit, the passing release that is nearest to the bad one."""
    cure: Trial | None = None
    """The bad environment with those pins."""
    uv_lock: bool = False
    """The bad environment is a uv.lock, and the cure is to be a command of uv's."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    rules: Rules
    case: str | None = None
    package: str | None = None
    versions: tuple[str, ...] = ()
    """Every candidate, in version order."""
    trials: Mapping[str, Trial] = field(default_factory=dict)
    transitions: tuple[Transition, ...] = ()
    open_ended: bool = False
    """The last candidate is the newest release."""
    held: Versions = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    culprits: Culprits | None = None
    measure: Measure | None = None
    """What was compared in place of verdicts, if anything."""
    series: Series | None = None
    output_changes: tuple[OutputChange, ...] = ()
    parts: tuple["Answer", ...] = ()
    """For a project's tests: an answer for each history that some of them have."""
    tests: tuple[str, ...] = ()
    """Those that a part is about."""
    red: Mapping[str, str] = field(default_factory=dict)
    """The tests that were failing anyway, and so are in no part, each with its failure."""
    side_files: Sequence[str] = ()
    """Those that somebody needs in order to run it again."""
    by_test: bool = False
    """Each test has a history of its own, so the findings are in `parts`."""
    reference: str = ""
    """What the outputs were compared with. With one, a pass means that the subject works."""

    @property
    def repro(self) -> Repro:
        return self.rules.repro

    @property
    def found(self) -> bool:
        if self.parts:
            return any(each.found for each in self.parts)
        named = self.culprits and self.package and self.culprits.bad.judgement.verdict == "bug"
        return bool(named) or any(each.kind != "changed" for each in self.transitions)

    @property
    def tested(self) -> list[Judgement]:
        """Of the releases that were run, in version order."""
        return list(by_position(self.versions, self.trials).values())

    @property
    def not_run(self) -> list[str]:
        return [version for version in self.versions if version not in self.trials]

    @property
    def inferred(self) -> dict[str, Judgement]:
        guesses = history.inferred(by_position(self.versions, self.trials))
        return {self.versions[position]: judgement for position, judgement in guesses.items()}

    @property
    def passing(self) -> str:
        """A specifier of the releases that are safe to install, if any is."""
        passes = [version for version, each in self.known.items() if each.verdict == "pass"]
        return specifier(self._line, passes, open_ended=self.open_ended) if passes else ""

    def undecided(self, failure: Failure) -> list[str]:
        """The releases on which another failure, or no run at all, may hide this one."""
        passes = {version for version, each in self.known.items() if each.verdict == "pass"}
        return [v for v in self._line if v not in passes and v not in failure.versions]

    @property
    def _line(self) -> list[str]:
        """The candidates, and the releases of which nothing is known inside a transition."""
        unknown = [version for each in self.transitions for version in each.passed_over]
        return sorted([*self.versions, *unknown], key=version_key)

    @property
    def known(self) -> dict[str, Judgement]:
        return self.inferred | {version: trial.judgement for version, trial in self.trials.items()}

    @property
    def failures(self) -> list[Failure]:
        known = {} if self.measure else self.known  # one that fails merely has no measure
        groups: dict[str, list[str]] = {}
        for version in self.versions:
            if version in known and known[version].verdict == "bug":
                groups.setdefault(known[version].failure, []).append(version)
        return [
            Failure(
                judgement=known[versions[-1]],
                versions=tuple(versions),
                affected=specifier(self._line, versions, open_ended=self.open_ended),
            )
            for versions in groups.values()
        ]


def transitions(
    line: Line, trials: Mapping[str, Trial], test: Tester, budget: int = MOST_RUNS
) -> tuple[Transition, ...]:
    """The changes along a line, each with its blame checked."""
    found = []
    for change in history.changes(by_position(line.builds, trials)):
        before, after = line.builds[change.before], line.builds[change.after]
        old, new = trials[before], trials[after]
        sure = retrying_if_flaky(test, [old.judgement, new.judgement], budget)
        found.append(
            Transition(
                kind=change.kind,
                package=line.package,
                before=before,
                after=after,
                between=line.builds[change.before + 1 : change.after],
                passed_over=line.passed_over_between(before, after),
                old=old,
                new=new,
                blame=check_blame(line.package, old, new, sure),
            )
        )
    return tuple(found)
