"""How new failures are grouped, ordered and titled."""

from matrix.compare.changes import Result, grouped, title_of
from matrix.core.observation import Observation, Raised
from matrix.judge.verdict import Judgement


def result(name, outcome, message="", seconds=0.1, old="works"):
    def judged(outcome, seconds):
        errors = () if outcome == "works" else (Raised(type="Error", message=message),)
        run = Observation(exit_code=len(errors), errors=errors, stage="import", cpu_seconds=seconds)
        return Judgement(verdict="bug" if errors else "pass", summary=message, observation=run)

    return Result(
        name=name,
        operators=(name.partition("+")[0].title(),),
        old=judged(old, 0.1),
        new=judged(outcome, seconds),
        outcomes=(old, outcome),
        scripts=list,
    )


def test_errors_group_by_message_and_wrong_results_by_operator_and_come_first():
    groups = grouped(
        [
            result("squeeze+const+symbolic", "error", "Squeeze needs a static size 3, of int64"),
            result("tile+symbolic", "error", "Tile needs a static size 12, of float32"),
            result("pad", "error", "no such mode"),
            result("sign+nan+float16", "wrong result"),
            result("sign+nan", "wrong result"),
            result("clip+nan", "wrong result"),
        ]
    )
    assert [title_of(group.results, group.operators) for group in groups] == [
        "Clip: wrong result with NaN",
        "Sign: wrong result with NaN",
        "Pad: fails to import",
        "Tile, Squeeze: fails to import with a symbolic size",
    ]


def test_only_a_large_slowdown_of_seconds_counts():
    assert [result("add", "works", seconds=s).is_worse for s in (0.1, 2, 4)] == [False, False, True]


def test_a_case_that_never_worked_is_no_regression():
    refused = result("add", "wrong result", old="unsupported")
    assert refused.is_newly_wrong and not refused.is_worse
    assert not result("add", "works", old="not tested").is_fixed
