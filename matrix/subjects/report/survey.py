"""Run a report's script across releases, to see in which ways they behave."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from matrix.core import ecosystem
from matrix.core.lock import Request
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.utils import syntax
from matrix.core.utils.text import plain
from matrix.core.versions import version_key
from matrix.engine.runner import SubjectRunner
from matrix.judge.chains import failed_importing
from matrix.judge.drift import missing_name
from matrix.judge.signature import script_line, tidy
from matrix.judge.trial import Observed
from matrix.judge.verdict import Judgement, Rules
from matrix.search.bisection import Plan, finals_without_wheel
from matrix.search.candidates import around, going_back, is_cheap, looking_back, sample
from matrix.search.history import narrow
from matrix.subjects.report.symptoms import Quoted, errors_in, warnings_in
from matrix.subjects.report.tokens import tokens
from matrix.subjects.script.output_mask import Mask

_MOST_LINES = 200
_RUNS_FOR_A_FLAKY_BUG = 8
_CANNOT_RUN = "cannot run"
_NOT_INSTALLED = re.compile(
    r"(?i)(not|n't|be) installed|(pip|conda|please|must|to) install\b"
    r"|requires (the )?\S+ (package|library)\b"
)
_CHECKING = re.compile(r"(?i)assert|check|test|verify")
_RAISING = re.compile(r"raise\b|(sys\.)?exit\(")


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """What the script did on one release."""

    release: str
    run: Observation
    judgement: Judgement
    """Its judgement as a plain script, for which any failure of its own is the bug."""
    lines: tuple[str, ...]
    """What it printed, without what varies from run to run."""

    @cached_property
    def errors(self) -> list[Quoted]:
        """The errors that it raised anywhere: also caught, logged, or in a thread or a child."""
        run = self.run
        caught = [each.errors[0] for each in run.caught or () if each.swallowed]
        raised = [Quoted(error.type, tidy(error.message)) for error in (*run.errors, *caught)]
        return [*raised, *errors_in(f"{run.stdout}\n{run.stderr}")]

    def rewordings(self, errors: Sequence[Quoted]) -> list[Quoted]:
        """Return its errors that are one of these, if perhaps in other words."""
        own = (each.first_line for each in self.errors)
        return [each for each in own if any(each.is_reworded(e.first_line) for e in errors)]

    def trips_as(self, other: "Behaviour") -> bool:
        """Tell whether both trip in one function over much the same, with no `raise` of theirs."""
        if not (self.run.errors and other.run.errors):
            return False
        ours, theirs = errors = self.run.errors[0], other.run.errors[0]
        sites = {(e.type, *(frame.function for frame in e.frames[-1:])) for e in errors}
        likeness = SequenceMatcher(None, ours.message.split(), theirs.message.split()).ratio()
        return len(sites) == 1 and not (ours.explicit or theirs.explicit) and likeness > 0.8

    @property
    def fails_a_check(self) -> bool:
        """Whether the script asserts or raises its failure. A package's own assertion is a bug."""
        return any(
            (e.type == "AssertionError" and _CHECKING.search(script_line(e.frames)))
            or _RAISING.match(script_line(e.frames[-1:]))
            for e in self.run.errors[:1]
        )

    @property
    def needs_an_older_python(self) -> bool:
        """Whether it fails as it is imported, or for want of a name in the standard library."""
        missing = (missing_name(error.type, error.message) for error in self.run.errors)
        lacks = any(name and syntax.is_standard(name) for name in missing)
        return lacks or failed_importing(self.run)

    @property
    def may_need_another_python(self) -> bool:
        """Whether it fails, and not because the release lacks a name or the machine stops it."""
        is_explained = self.judgement.missing or self.is_hindered
        return self.needs_an_older_python or (self.run.failed and not is_explained)

    @property
    def is_hindered(self) -> bool:
        """Whether the machine or the sandbox stops it, as they would on any Python."""
        return self.judgement.verdict == "untestable"

    @property
    def can_run(self) -> bool:
        return self.has_own_failure or not self.run.failed

    @property
    def has_own_failure(self) -> bool:
        """Whether it fails in a way that could be somebody's bug."""
        is_setup = self.needs_an_older_python or self.request_to_install
        return self.judgement.verdict == "bug" and not is_setup

    @property
    def has_error(self) -> bool:
        """Whether its own failure is one that a pattern can match: an exception or a signal."""
        return self.has_own_failure and bool(self.run.errors or self.run.signal)

    @property
    def crashes(self) -> bool:
        """Whether it hangs, or ends in a signal or a Rust panic, which no input should cause."""
        panics = any(e.type == "PanicException" for e in self.run.errors[:1])
        return bool(self.run.signal) or panics or self.run.stopped == "timeout"

    @property
    def request_to_install(self) -> Quoted | None:
        """The error by which a package says that an optional dependency is not installed."""
        errors = (Quoted(error.type, error.message) for error in self.run.errors[:1])
        return next((error for error in errors if _NOT_INSTALLED.search(error.message)), None)

    @property
    def warnings(self) -> list[Quoted]:
        return list(warnings_in(plain(self.run.stderr)))

    @cached_property
    def key(self) -> str:
        """Equal for releases that behave alike."""
        if self.run.failed:
            return str(self.judgement.state) if self.can_run else _CANNOT_RUN
        return repr([*map(tokens, self.lines), *sorted({each.kind for each in self.warnings})])


@dataclass(kw_only=True)
class Survey:
    """The runs of one script on the releases that a search would cover."""

    runner: SubjectRunner
    releases: Sequence[str]
    requests: Callable[[Iterable[str]], list[Request]]
    plan: Plan | None = None
    """None if the user gave the one environment to run in."""
    bad: str | None = None
    """The release that is said to have the bug."""
    bad_is_given: bool = False
    """Whether the user says so, and not only the report."""
    good: Sequence[str] = ()
    """The releases that are said to work."""
    behaviours: Sequence[Behaviour] = ()
    """The behaviour of each release that has been tested so far, oldest first."""
    _observed: dict[str, Observed] = field(default_factory=dict)

    def _judged(self) -> list[Behaviour]:
        repro = self.runner.subject.repro
        rules = Rules(repro=Repro(name=repro.name, text=repro.text))
        judged = {name: each.judge(rules).judgement for name, each in self._observed.items()}
        mask = Mask.of([self._observed[n] for n in judged if judged[n].verdict == "pass"])
        return [
            Behaviour(
                release=name,
                run=run,
                judgement=judged[name],
                lines=tuple(filter(str.strip, mask.stable_lines(self._observed[name])))[
                    -_MOST_LINES:
                ],
            )
            for name in self.releases
            if name in judged and (run := judged[name].observation)
        ]

    @cached_property
    def finals(self) -> list[str]:
        """The releases, and among them those that have no wheel for this Python."""
        if not self.plan or (scope := self.plan.scope).plain or scope.first or scope.last:
            return list(self.releases)
        lacking = finals_without_wheel(self.runner, scope.package)
        return sorted({*self.releases, *lacking}, key=version_key)

    def history(self, rules: Rules) -> dict[str, str]:
        """Return the verdict of each release that was tested or cannot be, oldest first."""
        if rules.repro.known_by_its_report and (bad := self.at(self.bad)):
            rules = rules.with_reference(bad.judgement)
        tested = {n: each.judge(rules).judgement.verdict for n, each in self._observed.items()}
        known = (name for name in self.finals if name in tested or name not in self.releases)
        return {name: tested.get(name, "untestable") for name in known}

    def at(self, release: str | None) -> Behaviour | None:
        return next((each for each in self.behaviours if each.release == release), None)

    def key_at(self, release: str) -> str:
        """Run a release, and return the key of its behaviour."""
        testable = release in self.releases
        return self._keys([self.releases.index(release)])[0] if testable else _CANNOT_RUN

    def repeat_a_pass(self) -> None:
        """Run the start again if it passed, since a failure that is reported on it may be flaky."""
        start, packages = self.at(self.starting_point), self.runner.subject.repro.packages
        if start and not start.run.failed and ecosystem.HEAVY.isdisjoint(packages):
            self._run([start.release], runs=min(_RUNS_FOR_A_FLAKY_BUG, self.runner.budget))

    def spread(self, shows_the_bug: Callable[["Survey"], object]) -> None:
        """Run outward from the start, and narrow down each change of behaviour.

        If the report names no release, the start is the newest one that shows the bug.
        """
        self.key_at(self.starting_point)
        if (first := self.at(self.starting_point)) and first.lines:
            self._run([first.release], runs=2)  # A second run shows which lines vary anyway.
        if not self.plan:
            return
        count, package = len(self.releases), self.plan.scope.package
        oldest_tried = min(map(self.releases.index, self._observed))
        self._run([*self.good, self.releases[-1]])
        seeds = set() if package in ecosystem.HEAVY else sample(self.plan.found, self.plan.scope)
        if self.bad or self.good:
            start = self.releases.index(self.starting_point)
        else:
            start = looking_back(seeds, lambda some: bool(self._keys(some) and shows_the_bug(self)))
            start = min(start, oldest_tried)
        oldest = self._oldest_of_interest(start)
        seeds, runs = around(start, seeds), [each.run for each in self.behaviours]
        if not self.plan.scope.plain and is_cheap(package, count - oldest, runs):
            seeds = set(range(count))
        tested = {self.releases.index(name) for name in self._observed}

        def probe(offsets: Sequence[int]) -> list[Judgement]:
            keys = self._keys([oldest + offset for offset in offsets])
            return [Judgement(verdict="other", failure=key) for key in keys]

        narrow(count - oldest, [n - oldest for n in seeds | tested if n >= oldest], probe)

    @property
    def starting_point(self) -> str:
        """The reported release or the nearest; else the one after the good ones, or the newest."""
        nearest = self.plan and self.plan.label(self.plan.scope.reported)
        last_good = max(map(self.releases.index, self.good), default=len(self.releases))
        return self.bad or nearest or self.releases[min(last_good + 1, len(self.releases) - 1)]

    @property
    def nearest_first(self) -> list[str]:
        """The releases, by their distance from the starting point."""
        start = self.releases.index(self.starting_point)
        return sorted(self.releases, key=lambda name: abs(self.releases.index(name) - start))

    def _oldest_of_interest(self, start: int) -> int:
        """Go back until a release runs without the start's symptoms, or a second one fails so."""
        different: list[int] = []

        def far_enough(position: int) -> bool:
            if self._shares_symptoms(position, start):
                return False
            different.append(position)
            older = self.at(self.releases[position])
            return len(different) > 1 or bool(older and not older.run.failed)

        return going_back(start, far_enough)

    def _shares_symptoms(self, older: int, start: int) -> bool:
        """Tell whether an older release does all that the start does. It may warn of more."""
        keys = self._keys([older, start])
        old, own = self.at(self.releases[older]), self.at(self.releases[start])
        if not old or not own or old.run.failed or own.run.failed:
            return keys[0] == keys[1]
        warns_too = {each.kind for each in own.warnings} <= {each.kind for each in old.warnings}
        return warns_too and list(map(tokens, old.lines)) == list(map(tokens, own.lines))

    def _keys(self, positions: Sequence[int]) -> list[str]:
        names = [self.releases[position] for position in positions]
        self._run(names)
        keys = {each.release: each.key for each in self.behaviours}
        return [keys.get(name, _CANNOT_RUN) for name in names]

    def _run(self, releases: Sequence[str], runs: int = 1) -> None:
        observed = self.runner.observe(self.requests(releases), [runs] * len(releases))
        self._observed.update(zip(releases, observed, strict=True))
        self.behaviours = self._judged()
