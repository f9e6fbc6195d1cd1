from matrix.envs.dating import GRACE, CutoffStep, plan, resolve_in_steps
from matrix.envs.uv import NoSolutionError

DAY = 24 * 60 * 60


def steps(uploaded, first):
    """In days."""
    days = ({name: day and day * DAY for name, day in each.items()} for each in (uploaded, first))
    return [
        (step.cutoff and step.cutoff / DAY, " ".join(sorted(step.joining))) for step in plan(*days)
    ]


def test_pins_come_oldest_first_each_a_day_after_its_upload():
    assert GRACE == DAY
    assert steps({"b": 20, "own": None, "a": 10}, {}) == [(11, "a"), (21, "b"), (None, "own")]


def test_a_dependency_joins_the_first_step_that_it_is_old_enough_for():
    found = steps({"a": 10, "b": 20}, {"old": 1, "mid": 15, "young": 30})
    assert found == [(11, "a old"), (21, "b mid"), (31, "young")]


def test_a_partner_that_an_earlier_step_pulled_in_is_chosen_anew():
    preferred = []

    def compile(asked, preferences, cutoff):
        preferred.append(preferences)
        return {"lib": "1", "onnxruntime": "1"}

    found = plan({"lib": 10 * DAY, "onnx": 20 * DAY}, {"onnxruntime": 0})
    resolve_in_steps(found, {name: [name] for name in ("lib", "onnx", "onnxruntime")}, compile)
    assert preferred == [{}, {"lib": "1"}]


def test_only_the_last_step_must_have_a_solution():
    def compile(asked, preferences, cutoff):
        if len(asked) < 2:
            raise NoSolutionError
        return dict.fromkeys(asked, "1")

    found = [CutoffStep(cutoff=day, joining=frozenset(name)) for day, name in enumerate("ab")]
    assert resolve_in_steps(found, {"a": ["a"], "b": ["b"]}, compile) == {"a": "1", "b": "1"}
