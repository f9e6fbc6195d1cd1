"""The upgrade that turned a project's tests red: each cause, and one cure for them all."""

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

_MOST_LAYERS = 5


def find_causes(tests: TestSearches, exact: Sides, *, pre: bool) -> Answer:
    """One cause may hide another, so where a test is still red in the cure, the search goes on."""
    sides, whole = _sides(tests, exact)
    good, bad = (each.judge(tests.rules_on(())) for each in whole.observed)
    sides.refuse_untestable(good, bad)
    green = _green(whole)
    red = {n: old.summary for n, (old, _) in whole.verdicts.items() if old.verdict in FAILING}
    _refuse_if_none_broke(tests, sides, whole, good)
    parts: list[Answer] = []
    notes, back, cure, unsure = list(sides.notes), Versions(), None, set[str]()
    for _ in range(_MOST_LAYERS):
        if not (broken := tuple(name for name in _broken(whole) if name not in unsure)):
            break
        ask = partial(find_culprit, sides=replace(sides, notes=()), pre=pre)
        found, doubts = tests.histories([sides.good, sides.bad], whole, broken, ask)
        parts, notes = [*parts, *found], [*notes, *doubts]
        unsure.update(set(broken).difference(*(each.tests for each in found)))
        if (further := _furthest_back(good, back, found)) == back:
            break
        back, sure = further, tuple(name for name in green if name not in unsure)
        search = tests.search((), focus=sure)
        (seen,) = search.observe([pinned_back(good, bad, back)])
        cure = seen.judge(search.rules)
        sides = replace(sides, bad=replace(exact.bad, pins=cure.packages))
        if not cure.packages:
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
        back=back,
        cure=cure,
        uv_lock=exact.files[1].is_uv_lock,
    )
    notes += [
        f"the project requires {text}, so loosen that before the cure"
        for text in tests.repro.dependencies
        for name in back.keys() & names_of([text])
        if not allows([text], name, back[name])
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


def _sides(tests: TestSearches, exact: Sides) -> tuple[Sides, Round]:
    """As the files give them, unless more tests pass in the good one with what it leaves out."""
    whole = tests.run([exact.good, exact.bad])
    runs = (focused(run, [name]) for run in whole.observed[0].observations for name in run.tests)
    if any(map(lacks_a_module, runs)) or exact.files[0].stand_ins:
        completed = exact.completed(tests.repro.dependencies)
        fuller = tests.run([completed.good, completed.bad])
        if len(_green(fuller)) > len(_green(whole)) and fuller.observed[1].resolution.lock:
            return completed, fuller
    refuse_if_empty(tests.repro, whole.observed)
    return exact, whole


def _green(whole: Round) -> Names:
    return tuple(name for name, (old, _) in whole.verdicts.items() if old.verdict == "pass")


def _broken(whole: Round) -> Names:
    return tuple(name for name in _green(whole) if whole.verdicts[name][1].verdict in FAILING)


def _refuse_if_none_broke(tests: TestSearches, sides: Sides, whole: Round, good: Trial) -> None:
    old, new = (file.path for file in sides.files)
    if not (green := _green(whole)):
        step = "give an environment in which they pass"
        step = step if tests.has_project else "if they import your project, add --with ."
        raise InputError(f"no test passes in --good-env {old} ({good.judgement.summary}); {step}")
    if not _broken(whole):
        red = f", and {with_a_failure(whole.red)} in neither" if whole.red else ""
        raise InputError(
            f"--bad-env {new} fails none of the {plural(len(green), 'test')} that pass in {old}"
            f"{red}; give an environment in which one turns red, or try --repeat if that is rare"
        )


def _furthest_back(good: Trial, back: Versions, found: Sequence[Answer]) -> Versions:
    """Of two pins on one package, that which is nearer to the good release cures both."""
    pins = dict(back)
    for more in (each.culprits.back for each in found if each.culprits):
        for name, version in more.items():
            nearer = min if version_key(good.packages[name]) <= version_key(version) else max
            pins[name] = nearer(version, pins.get(name, version), key=version_key)
    return pins
