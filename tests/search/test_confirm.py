"""One run is not evidence."""

import random

import pytest

from matrix.core.job import MOST_RUNS
from matrix.core.lock import Request, Resolution
from matrix.core.observation import Observation, Raised
from matrix.core.repro import Repro
from matrix.judge.false_passes import ACCEPTED, false_pass_chance
from matrix.judge.trial import Observed
from matrix.judge.verdict import Judgement, Rules
from matrix.search.confirm import doubted
from matrix.search.history import changes
from matrix.search.line import Line, by_position, search_line
from tests.support.project import story

pytestmark = pytest.mark.fakes("uv", "python")

REPRO = Repro(name="bug", text="", failure=("the bug",))
RESOLUTION = Resolution(request=Request(), pins={})


def raising(kind, message, **more):
    return Observation(exit_code=1, errors=(Raised(type=kind, message=message, **more),))


PASS, BUG, OTHER = (
    Observation(exit_code=0),
    raising("ValueError", "the bug"),
    raising("KeyError", "no"),
)
FAULTS = [
    raising("URLError", "no route"),
    raising("BlockingIOError", "try again", errno="EAGAIN"),
    raising("OSError", "too many open files", errno="EMFILE"),
    Observation(signal="SIGKILL", stopped="outside"),
]


class History:
    """Releases that have the bug from one on, up to one, or between two. Some fail otherwise or
    have no wheel, and the machine fails now and then."""

    def __init__(self, seed, rate):
        self.random = chance = random.Random(seed)
        count = chance.randint(3, 40)
        first, last = sorted(chance.sample(range(1, count), 2))
        buggy = chance.choice([range(first, count), range(first), range(first, last)])
        self.has_bug = [position in buggy for position in range(count)]
        self.hidden = {
            n: chance.choice([OTHER, None]) for n in range(count) if chance.random() < 0.1
        }
        self.rate, self.faults = rate, chance.choice([0, 0, 0.1])
        self.runs = {position: [] for position in range(count)}

    def test(self, wanted):
        return [self.trial(int(name), count) for name, count in wanted.items()]

    def trial(self, position, count):
        runs = self.runs[position]
        while len(runs) < count and self.hidden.get(position, True):
            shows = self.has_bug[position] and self.random.random() < self.rate
            run = self.hidden.get(position, BUG if shows else PASS)
            runs.append(self.random.choice(FAULTS) if self.random.random() < self.faults else run)
        return Observed(RESOLUTION, runs).judge(Rules(repro=REPRO))

    def search(self, budget=MOST_RUNS):
        line = Line(package="demo", names=tuple(map(str, self.runs)))
        seeds = self.runs if len(self.runs) <= 12 else range(0, len(self.runs), 3)
        trials = search_line(line, seeds, self.test, budget)
        return [
            each for each in changes(by_position(line.builds, trials)) if each.kind != "changed"
        ]

    def is_right(self, change):
        sides = self.has_bug[change.before], self.has_bug[change.after]
        return sides == {"broke": (False, True), "fixed": (True, False)}[change.kind]


def play(histories):
    """How many of them got a wrong release, and how many an answer at all."""
    found = [(history, history.search()) for history in histories]
    return sum(not all(map(h.is_right, each)) for h, each in found), sum(
        bool(each) for _, each in found
    )


def test_two_thousand_histories():
    wrong, answered = play(History(seed, rate=1) for seed in range(1000))
    assert wrong == 0 and answered > 850
    rates = random.Random(0)
    wrong, answered = play(History(seed, rates.uniform(0.1, 0.95)) for seed in range(1000, 2000))
    assert wrong < answered / 100 and answered > 600


def test_passes_that_may_be_luck_widen_the_range_as_far_as_their_runs_need():
    failing = Judgement(verdict="bug", runs=40, alike=10)
    tested = dict.fromkeys(range(4), Judgement(verdict="pass", runs=15, alike=15)) | {4: failing}
    assert false_pass_chance(failing, 15) > ACCEPTED > false_pass_chance(failing, 30)
    assert set(doubted(tested)) == {3}
    assert set(doubted({3: tested[3], 4: failing}, vouched=[3])) == set()


def counting(tmp_path, fails):
    """A script that knows `n`, the number of its run on this release."""
    return f"""
    import demo
    with open({str(tmp_path / "runs")!r} + str(demo.version), "a") as file:
        n = file.tell() + file.write("x")
    assert not ({fails}), "wrong value"
    """


LUCKY_ONCE = "demo.version >= (3,) and (demo.version, n) != ((3, 0), 1)"


def test_a_lucky_pass_is_found_out_and_a_rerun_runs_nothing(demo, tmp_path):
    project = demo(counting(tmp_path, LUCKY_ONCE))
    answer = project.answer()
    assert story(answer) == ["broke 2.0 3.0"]
    assert [release["flaky"] for release in answer["releases"]] == [False, False, True, False]
    runs = len(project.observations())
    assert project.answer() == answer
    assert len(project.observations()) == runs


def test_the_grid_finds_out_a_lucky_pass_too(demo, tmp_path):
    project = demo(counting(tmp_path, LUCKY_ONCE))
    project.grid(demo=["2.0", "3.0", "4.0"])
    assert "broke between demo 2.0 and 3.0" in project.matrix("run").stdout
    assert "nothing new to run" in project.matrix("run").stderr


@pytest.mark.fakes("uv")
def test_a_pass_that_only_a_fork_gives_is_outvoted(demo):
    module = "import os\npid = os.getpid()\ndef f(): assert {} or (version == (3, 0) and pid != os.getpid())"
    project = demo("import demo\ndemo.f()", module.format(True), module.format(False))
    project.repro("second", "import demo", ["demo"])
    project.grid(demo=["2.0", "3.0", "4.0"])
    project.matrix("run")
    found = [(c["version"], c["verdict"], c["flaky"]) for c in project.cells("--repro", "bug")]
    assert sorted(found) == [("2.0", "pass", False), ("3.0", "bug", False), ("4.0", "bug", False)]


def test_a_flaky_bug_is_repeated_until_a_pass_is_no_luck(demo, tmp_path):
    project = demo(counting(tmp_path, "demo.version >= (3,) and n % 2 == 0"))
    said = project.bisect("--repro=bug", "--good=1.0", "--bad=4.0").stdout
    assert said.startswith("bug: broke between demo 2.0 and 3.0\n")
    assert "flaky, failed 10 of 20 runs" in said and "by luck under 1% of the time" in said


def test_a_budget_that_runs_out_gives_the_wider_range(demo, tmp_path):
    project = demo(counting(tmp_path, "demo.version >= (3,) and n % 2 == 1"))
    answer = project.answer("--max-runs=8")
    assert (story(answer), answer["transitions"][0]["between"]) == (["broke 1.0 3.0"], ["2.0"])
    assert "may be luck" in project.answer("--max-runs=8", "--from=2.0", code=1)["answer"]


@pytest.mark.slow
def test_a_lucky_pass_in_a_mixed_environment_blames_no_other_package(project, index, tmp_path):
    for major, day in ((2, 10), (3, 30)):
        index.add("demo", f"{major}.0", requires=["dep"], day=day)
        index.add("dep", f"{major}.0", day=day)
    code = counting(tmp_path, "demo.version >= (3,) and n % 3 == 0")
    project.repro(
        code=code.replace("import demo", "import demo, dep").replace(
            "str(demo.version)", "str(demo.version + dep.version)"
        ),
        needs=["demo"],
    )
    (transition,) = project.answer("--good=2.0", "--bad=3.0")["transitions"]
    assert (transition["blame"], transition["cause"]) == ("confirmed", ["demo"])
    (
        project.write("good.txt", "demo==2.0\ndep==2.0"),
        project.write("bad.txt", "demo==3.0\ndep==3.0"),
    )
    assert project.answer("--good-env=good.txt", "--bad-env=bad.txt")["package"] == "demo"


def test_rerun_overrules_what_is_stored(demo, tmp_path):
    flag = tmp_path / "flag"
    unseen = f"os.path.exists('/' + {str(flag)[1:]!r})"  # neither named nor opened
    project = demo(f"import demo, os\nassert demo.version < (3,) or {unseen}")
    assert story(project.answer()) == ["broke 2.0 3.0"]
    flag.touch()
    assert story(project.answer()) == ["broke 2.0 3.0"]
    assert story(project.answer("--rerun", code=1)) == story(project.answer(code=1)) == []
    assert {cell["verdict"] for cell in project.cells()} == {"pass"}
