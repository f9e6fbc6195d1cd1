"""Set up the good and the bad environment, and check that they behave as the user says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from matrix.core.lock import Freeze, Request
from matrix.core.observation import Observation
from matrix.core.versions import names_of
from matrix.errors import InputError
from matrix.judge.trial import Tester, Trial
from matrix.search.line import Line, search_line
from matrix.search.search import Search


@dataclass(frozen=True, kw_only=True)
class Sides:
    """The good and the bad environment: their files, and the requests that install them."""

    files: tuple[Freeze, Freeze]
    good: Request
    bad: Request
    notes: tuple[str, ...]

    @classmethod
    def exactly(cls, good: Freeze, bad: Freeze, python: str) -> "Sides":
        """Return sides that install exactly what the two files list."""
        left_out = [
            f"left out of both environments, as it cannot be installed: {entry}"
            for entry in good.left_out
        ]
        if unlisted := sorted({*good.unlisted, *bad.unlisted}):
            left_out.append(f"left out, as the index has no such wheel: {', '.join(unlisted)}")
        return cls(
            files=(good, bad),
            good=Request(python=python, mode="exact", pins=good.packages),
            bad=Request(python=python, mode="exact", pins=bad.packages),
            notes=(*left_out, *dict.fromkeys([*good.stand_ins, *bad.stand_ins])),
        )

    def completed(self, needed: Sequence[str]) -> "Sides":
        """Return sides that also resolve missing dependencies and the `needed` requirements.

        A file may list only its top-level packages, or the dependencies of a different build.
        """

        def resolving(file: Freeze) -> Request:
            lacking = [text for text in needed if names_of([text])[0] not in file.packages]
            wanted = (*file.requirements, *lacking)
            return Request(python=self.good.python, dependencies=wanted, pins=file.packages)

        note = "the files leave out some dependencies, which were resolved by date"
        good, bad = map(resolving, self.files)
        return replace(self, good=good, bad=bad, notes=(*self.notes, note))

    def refuse_untestable(self, good: Trial, bad: Trial) -> None:
        """Raise `InputError` if either environment cannot be tested."""
        for flag, file, trial in zip(
            ("--good-env", "--bad-env"), self.files, (good, bad), strict=True
        ):
            if trial.judgement.verdict == "untestable":
                why = trial.judgement.summary
                step = "" if "; " in why else "; list another version, or choose an older --python"
                raise InputError(f"{flag} {file.path} cannot be tested: {why}{step}")


def sides_for(search: Search, exact: Sides, needed: Sequence[str]) -> Sides:
    """Return the environments as the files give them, unless the subject then lacks a module.

    They are then completed with their packages' dependencies, and with the `needed` requirements.
    """
    test = search.tester(search.rules)
    passing, failing = test([exact.good, exact.bad])
    substitutes_fail = exact.files[0].stand_ins and passing.judgement.verdict != "pass"
    if not substitutes_fail and not any(
        lacks_a_module(t.judgement.observation) for t in (passing, failing)
    ):
        return exact
    completed = exact.completed(needed)
    good, bad = test([completed.good, completed.bad])
    # If completing the bad environment fixes it, then the missing package is itself the bug.
    fixed_by_completing = passing.judgement.verdict == bad.judgement.verdict == "pass"
    if good.judgement.verdict == "pass" and bad.resolution.lock and not fixed_by_completing:
        return completed
    # If the good one cannot be completed, the reason for that tells more than the missing module.
    return exact if good.resolution.lock or passing.judgement.verdict == "pass" else completed


def confirm_both(search: Search, sides: Sides) -> tuple[Trial, Trial, Tester]:
    """Confirm that the good environment passes and the bad one fails, or raise `InputError`.

    Return both trials, and a test that treats the bad environment's failure as the bug.
    """
    rules = search.rules
    test = search.tester(rules)
    passing, failing = test([sides.good])[0], search.retry_until_it_fails(test, sides.bad)
    search.runner.refuse_if_unrunnable([passing, failing])
    rules = rules.informed_by([passing.judgement, failing.judgement])
    test = search.tester(rules.with_reference(failing.judgement))
    requests = {"good": sides.good, "bad": sides.bad}
    trials = search_line(
        Line(package="", names=tuple(requests)),
        (),
        lambda wanted: test([requests[name] for name in wanted], list(wanted.values())),
        search.runner.budget,
    )
    passing, failing = trials["good"], trials["bad"]
    sides.refuse_untestable(passing, failing)
    good, bad = sides.files
    left_out = [*good.left_out, *bad.unlisted]
    hint = f" (left out: {', '.join(left_out)})" if left_out else ""
    if passing.judgement.verdict != "pass":
        raise InputError(
            f"--good-env {good.path} fails ({passing.judgement.summary}){hint}; "
            "give an environment in which the repro passes"
        )
    if failing.judgement.verdict == "pass":
        raise InputError(
            f"--bad-env {bad.path} passes{hint}; give an environment in which the repro fails, "
            "or try --repeat if the bug is rare"
        )
    return passing, failing, test


def lacks_a_module(run: Observation | None) -> bool:
    return bool(run and "No module named" in "".join([*map(str, run.errors), run.stderr]))
