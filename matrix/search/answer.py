"""The result of a search: its trials, its transitions, and the releases that are affected."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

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
    """A change in behaviour between two builds of a package, and the evidence for its cause."""

    kind: history.Kind
    package: str
    before: str
    after: str
    between: tuple[str, ...]
    """The releases inside the range that gave no clear verdict, and so widen it."""
    passed_over: dict[str, str]
    """The skipped releases inside the range, such as yanked ones, each with the reason."""
    old: Trial
    new: Trial
    blame: Blame
    ratio: Estimate | None = None
    """The new value of `measure` divided by the old, if this is a step in a measurement."""
    measure: Measure | None = None
    suspects: Suspects | None = None
    commit: Proof | None = None
    nightly: tuple[str, str] | None = None
    """The nightly builds on either side of the change. One of the two may be a release."""
    unnarrowed: tuple[tuple[str, str], ...] = ()
    """The reasons why a requested `commit` or `nightly` was not found, as (field, reason)."""

    @property
    def adjacent(self) -> bool:
        """Whether no release lies inside the range, so that the change came with `after`."""
        return not self.between and not self.passed_over

    @property
    def runs(self) -> int:
        """The number of runs on the side that has fewer."""
        return min(self.old.judgement.runs, self.new.judgement.runs)

    @property
    def failing(self) -> Trial:
        """The trial whose failure this transition is about."""
        return self.old if self.new.judgement.verdict == "pass" else self.new

    @property
    def innocent(self) -> bool:
        """Whether the searched package is known to have no part in the change."""
        return self.blame.status == "elsewhere" and not self.blame.together

    @property
    def identity(self) -> tuple[object, ...]:
        """The key, together with the repro's code, under which a proven commit is stored."""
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
    """A transition in what the subject prints, with a diff of the output."""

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
    """The result of comparing a good environment with a bad one."""

    changes: dict[str, tuple[str | None, str | None]]
    """The packages at fault, each with its version in the good and in the bad environment."""
    differing: int
    """The number of packages that differ between the two environments."""
    independent: bool
    """Whether there are several culprits, of which some cause the failure without the others."""
    good: Trial
    bad: Trial
    unmet_requirements: bool = False
    """Whether the single change causes the failure only when its own requirements are unmet."""
    back: Versions = field(default_factory=dict)
    """The suggested pins: for each culprit, the passing release nearest to the bad one."""
    cure: Trial | None = None
    """The trial of the bad environment with the suggested pins applied."""
    uv_lock: bool = False
    """Whether the bad environment is a uv.lock, so that the suggested command should use uv."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Everything that a search found, ready to be rendered."""

    rules: Rules
    case: str | None = None
    package: str | None = None
    versions: tuple[str, ...] = ()
    """The candidate releases, in version order."""
    trials: Mapping[str, Trial] = field(default_factory=dict)
    transitions: tuple[Transition, ...] = ()
    open_ended: bool = False
    """Whether the last candidate is the newest release."""
    known_to_fail: bool = False
    """Whether somebody has seen the bug, so that other failures matter little."""
    held: Versions = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    culprits: Culprits | None = None
    measure: Measure | None = None
    """The measurement that was compared instead of verdicts, if any."""
    series: Series | None = None
    output_changes: tuple[OutputChange, ...] = ()
    parts: tuple["Answer", ...] = ()
    """For a project's tests, one answer for each group of tests that share a history."""
    tests: tuple[str, ...] = ()
    """The tests that this answer covers, if it is one of another answer's `parts`."""
    red: Mapping[str, str] = field(default_factory=dict)
    """The tests that were failing anyway, each with its failure. They belong to no part."""
    side_files: Sequence[str] = ()
    """The data files that somebody needs in order to run the repro again."""
    by_test: bool = False
    """Whether each test has its own history, so that the findings are in `parts`."""
    reference: str = ""
    """The reference that outputs were compared with. If set, a pass means the subject works."""

    @property
    def repro(self) -> Repro:
        return self.rules.repro

    @property
    def found(self) -> bool:
        """Whether the search found a break, a fix, a step in a measurement or a culprit."""
        if self.parts:
            return any(part.found for part in self.parts)
        has_culprit = (
            self.culprits and self.package and self.culprits.bad.judgement.verdict == "bug"
        )
        return bool(has_culprit) or any(
            transition.kind != "changed" for transition in self.transitions
        )

    @property
    def tested(self) -> list[Judgement]:
        """The judgements of the releases that were run, in version order."""
        return list(by_position(self.versions, self.trials).values())

    @property
    def not_run(self) -> list[str]:
        return [version for version in self.versions if version not in self.trials]

    @property
    def inferred(self) -> dict[str, Judgement]:
        """The assumed judgement of each untested release whose tested neighbours agree."""
        guesses = history.inferred(by_position(self.versions, self.trials))
        return {self.versions[position]: judgement for position, judgement in guesses.items()}

    @property
    def passes(self) -> list[str]:
        """The releases that pass, or are assumed to."""
        return [version for version, result in self.known.items() if result.verdict == "pass"]

    @property
    def passing(self) -> str:
        """A specifier for the releases that are safe to install, or "" if there are none."""
        return specifier(self._line, self.passes, open_ended=self.open_ended) if self.passes else ""

    def ranges(self, versions: Collection[str]) -> list[str]:
        """Return a specifier for each unbroken run of these releases."""
        runs = (list(run) for inside, run in groupby(self._line, versions.__contains__) if inside)
        return [specifier(self._line, run, open_ended=self.open_ended) for run in runs]

    def undecided(self, failure: Failure) -> list[str]:
        """Return the releases that may also have this failure: untested, or failing otherwise."""
        decided = {*self.passes, *failure.versions}
        return [version for version in self._line if version not in decided]

    @property
    def _line(self) -> list[str]:
        """The candidates plus the skipped releases inside transitions, in version order."""
        skipped = [version for transition in self.transitions for version in transition.passed_over]
        return sorted([*self.versions, *skipped], key=version_key)

    @property
    def known(self) -> dict[str, Judgement]:
        """The judgement of each release, whether tested or inferred."""
        return self.inferred | {version: trial.judgement for version, trial in self.trials.items()}

    @property
    def failures(self) -> list[Failure]:
        """The distinct failures that count as the bug, each with the releases that have it."""
        # When measuring, a release that fails merely has no measurement.
        known = {} if self.measure else self.known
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
    """Return the transitions along a line, using `test` to check the blame for each one."""
    found = []
    for change in history.changes(by_position(line.builds, trials)):
        before, after = line.builds[change.before], line.builds[change.after]
        old, new = trials[before], trials[after]
        retrying_test = retrying_if_flaky(test, [old.judgement, new.judgement], budget)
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
                blame=check_blame(line.package, old, new, retrying_test),
            )
        )
    return tuple(found)
