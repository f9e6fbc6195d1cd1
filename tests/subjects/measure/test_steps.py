"""The statistics, on seeded numbers. No clock is read."""

import random

import pytest

from matrix.core.lock import Lock, Request, Resolution
from matrix.core.measure import Measure
from matrix.core.observation import Observation
from matrix.search.line import Line
from matrix.subjects.measure.meter import Meter
from matrix.subjects.measure.steps import find_steps
from matrix.subjects.measure.values import value_of


def search(values, seed=0, noise=0.04, seeds=None, slowing=0.0):
    """One run in ten is disturbed, and takes up to twice as long. None is a release that fails."""
    chance, runs = random.Random(seed), []

    def resolve(names):
        locks = (Lock(packages={"lib": name}, python="3.11", platform="any") for name in names)
        return [Resolution(request=Request(), pins={}, lock=lock) for lock in locks]

    def observe(where):
        runs.append(where)
        if (value := values[int(where.lock.packages["lib"])]) is None:
            return Observation(exit_code=1)
        disturbed = chance.uniform(1, 2) if noise and chance.random() < 0.1 else 1
        value *= chance.lognormvariate(0, noise) * disturbed * (1 + slowing * len(runs))
        return Observation(exit_code=0, script_seconds=value)

    line = Line(package="lib", names=tuple(map(str, range(len(values)))))
    meter = Meter(observe, Measure(what="time"), 200)
    return find_steps(line, range(len(values)) if seeds is None else seeds, resolve, meter)


def places(spans):
    return [(int(each.before), int(each.after)) for each in spans]


def test_a_small_step_is_placed_and_its_interval_holds_it():
    found = [search([1] * 5 + [1.3] * 3, seed).steps for seed in range(20)]
    assert all(places(each) in ([(4, 5)], []) for each in found)
    assert sum(bool(each) and each[0].ratio.low < 1.3 < each[0].ratio.high for each in found) >= 19


def test_equal_releases_raise_no_alarm_though_the_machine_slows_down():
    for seed in range(20):
        found = search([1] * 8, seed, slowing=0.01)
        assert (found.steps, found.drifts) == ((), ())


def test_a_step_under_the_threshold_is_none():
    assert search([1, 1, 1.08, 1.08], noise=0.01).steps == ()


def test_a_drift_is_no_step():
    found = search([1.06**n for n in range(16)], noise=0.01, seeds=[])
    assert (places(found.steps), places(found.drifts)) == ([], [(0, 15)])


def test_noise_is_said_and_names_no_release():
    found = search([1, 1, 1.2, 1.2], noise=0.6)
    assert (found.steps, found.drifts) == ((), ())
    assert found.noisy


def test_gaps_are_halved_and_a_release_that_fails_widens_the_range():
    found = search([1] * 20 + [None] + [3] * 9 + [6] * 30, noise=0, seeds=[])
    assert places(found.steps) == [(19, 21), (29, 30)]
    assert list(found.unmeasured) == ["20"]
    assert len(found.levels) < 20


@pytest.mark.parametrize(
    ("pattern", "printed", "value"),
    [
        (r"took ([\d.]+)", "took 1.5 s\ntook 2.5 s", 2.5),
        ("tokens/s:", "tokens/s: 1,234.5 on 2 cores", 1234.5),
        (r"f1 \S+", "f1 1e-3", 0.001),
        (r"(\d+) ms", "\x1b[1m12 ms\x1b[0m", 12),
        ("loss", "loss 0", "it prints 0, which has no ratio"),
        ("loss", "loss nan", "it prints no number in 'loss nan'"),
        ("loss", "", "it prints nothing that matches loss"),
        (
            "compile-time",
            "stage: import at 1.0\nstage: build at 2.0\nstage: run at 4.0\nstage: compare at 4.5",
            3,
        ),
        ("run-time", "stage: import at 1.0\nstage: run at 4.0\nstage: compare at 4.5", 0.5),
    ],
)
def test_the_number_of_a_run(pattern, printed, value):
    assert value_of(Observation(exit_code=0, stdout=printed), Measure(what=pattern)) == value


def test_a_burst_of_noise_over_the_first_rounds_of_a_short_script_is_no_step():
    seen = []

    def observe(where):
        seen.append(name := where.lock.packages["lib"])
        disturbed = name == "1" and seen.count(name) < 7
        return Observation(exit_code=0, script_seconds=0.0038 if disturbed else 0.0025)

    def resolve(names):
        locks = (Lock(packages={"lib": name}, python="3.11", platform="any") for name in names)
        return [Resolution(request=Request(), pins={}, lock=lock) for lock in locks]

    line = Line(package="lib", names=("0", "1"))
    assert find_steps(line, (), resolve, Meter(observe, Measure(what="time"), 200)).steps == ()
