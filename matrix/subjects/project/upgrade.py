"""Find the upgrades that broke a project's tests, and one set of pins that fixes them all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matrix.core.utils.text import plural, with_a_failure
from matrix.core.versions import Versions, allows, differences, names_of, version_key
from matrix.errors import InputError
from matrix.judge.endings import focused
from matrix.judge.trial import Trial
from matrix.search.answer import Answer, Culprits
from matrix.search.culprit import find_culprit, pinned_back
from matrix.search.sides import Sides, lacks_a_module
from matrix.subjects.project.histories import FAILING, Names, Round, TestSearches, refuse_if_empty
from matrix.subjects.project.narration import Narration

_MAX_ROUNDS = 5


def find_causes(tests: TestSearches, exact: Sides, *, pre: bool) -> Answer:
    """Find the changes between a good and a bad environment that break the tests.

    One cause may hide another, so the search is repeated while a test still fails with the
    suggested pins. `exact` holds the two environments exactly as their files give them.
    """
    narration = Narration(tests.progress)
    narration.begin()
    sides, whole = _choose_sides(tests, exact)
    good, bad = (each.judge(tests.rules_on(())) for each in whole.observed)
    sides.refuse_untestable(good, bad)
    passing = _passing_in_good(whole)
    red = {n: old.summary for n, (old, _) in whole.verdicts.items() if old.verdict in FAILING}
    _refuse_if_none_broke(tests, sides, whole, good)
    parts: list[Answer] = []
    notes = list(sides.notes)
    pins = Versions()
    pinned_trial = None
    unsure: set[str] = set()
    for _ in range(_MAX_ROUNDS):
        if not (broken := tuple(name for name in _broken(whole) if name not in unsure)):
            break
        narration.turned_red(
            {name: whole.verdicts[name][1].summary for name in broken},
            len(differences(good.labelled, (pinned_trial or bad).labelled)),
        )
        bisect = partial(
            find_culprit, sides=replace(sides, notes=()), pre=pre, show_suspects=narration.suspects
        )
        answers, doubts = tests.histories([sides.good, sides.bad], whole, broken, bisect)
        parts, notes = [*parts, *answers], [*notes, *doubts]
        unsure.update(set(broken).difference(*(each.tests for each in answers)))
        if (merged_pins := _merge_pins(good, pins, answers)) == pins:
            break
        pins, sure = merged_pins, tuple(name for name in passing if name not in unsure)
        search = tests.search((), focus=sure)
        (observed,) = search.observe([pinned_back(good, bad, pins)])
        pinned_trial = observed.judge(search.rules)
        sides = replace(sides, bad=replace(exact.bad, pins=pinned_trial.packages))
        if not pinned_trial.packages:
            break
        whole = tests.run([sides.good, sides.bad])
    culprits = Culprits(
        changes={
            name: (good.labelled.get(name), bad.labelled.get(name))
            for each in parts
            for name in (each.culprits.changes if each.culprits else ())
        },
        differing=len(differences(good.labelled, bad.labelled)),
        independent=len(parts) > 1,
        good=good,
        bad=bad,
        back=pins,
        cure=pinned_trial,
        uv_lock=exact.files[1].is_uv_lock,
    )
    notes += [
        f"the project requires {text}, so loosen that before the cure"
        for text in tests.repro.dependencies
        for name in pins.keys() & names_of([text])
        if not allows([text], name, pins[name])
    ]
    packages = {each.package for each in parts}
    return Answer(
        rules=tests.rules_on(()),
        package=packages.pop() if len(packages) == 1 else None,
        parts=tuple(parts),
        red=red,
        culprits=culprits,
        notes=tuple(notes),
    )


def _choose_sides(tests: TestSearches, exact: Sides) -> tuple[Sides, Round]:
    """Choose the two environments to compare, and return them with a run of all tests in both.

    They are used as the files give them, unless more tests pass in the good one after adding the
    dependencies that it leaves out.
    """
    whole = tests.run([exact.good, exact.bad])
    runs = (focused(run, [name]) for run in whole.observed[0].observations for name in run.tests)
    if any(map(lacks_a_module, runs)) or exact.files[0].stand_ins:
        completed = exact.completed(tests.repro.dependencies)
        fuller = tests.run([completed.good, completed.bad])
        if (
            len(_passing_in_good(fuller)) > len(_passing_in_good(whole))
            and fuller.observed[1].resolution.lock
        ):
            return completed, fuller
    refuse_if_empty(tests.repro, whole.observed)
    return exact, whole


def _passing_in_good(whole: Round) -> Names:
    """Return the tests that pass in the good environment."""
    return tuple(name for name, (old, _) in whole.verdicts.items() if old.verdict == "pass")


def _broken(whole: Round) -> Names:
    """Return the tests that pass in the good environment and fail in the bad one."""
    return tuple(
        name for name in _passing_in_good(whole) if whole.verdicts[name][1].verdict in FAILING
    )


def _refuse_if_none_broke(tests: TestSearches, sides: Sides, whole: Round, good: Trial) -> None:
    old, new = (file.path for file in sides.files)
    if not (passing := _passing_in_good(whole)):
        hint = "give an environment in which they pass"
        hint = hint if tests.has_project else "if they import your project, add --with ."
        raise InputError(f"no test passes in --good-env {old} ({good.judgement.summary}); {hint}")
    if not _broken(whole):
        red = f", and {with_a_failure(whole.red)} in neither" if whole.red else ""
        raise InputError(
            f"no test turns red from {old} to {new}: {plural(len(passing), 'test')} passed in both"
            f"{red}; give an environment in which one turns red, or try --repeat if that is rare"
        )


def _merge_pins(good: Trial, earlier: Versions, answers: Sequence[Answer]) -> Versions:
    """Merge the answers' suggested pins into `earlier`.

    Of two pins on one package, the one nearer to the good release fixes both failures.
    """
    pins = dict(earlier)
    for suggested in (each.culprits.back for each in answers if each.culprits):
        for name, version in suggested.items():
            nearer = min if version_key(good.packages[name]) <= version_key(version) else max
            pins[name] = nearer(version, pins.get(name, version), key=version_key)
    return pins
