import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matrix.core.observation import Observation, Raised
from matrix.judge.verdict import Judgement, untestable
from matrix.subjects.model.faults import Fault, Subgraph, Unit, Unnarrowed, find_faults

PASS = Judgement(verdict="pass")


def failure(kind="ValueError", stage="import", **fields):
    run = Observation(exit_code=1, stage=stage, errors=(Raised(type=kind, message=""),), **fields)
    return Judgement(verdict="bug", observation=run, summary=kind)


def chain(operators):
    return [Unit(operator, (n - 1 if n else None,)) for n, operator in enumerate(operators)]


class BackEnd:
    """Fails on the first of these groups that a piece holds whole."""

    def __init__(self, *groups, alike=False):
        self.groups, self.alike, self.runs = groups, alike, 0

    def __call__(self, pieces):
        self.runs += len(pieces)
        return list(map(self.one, pieces))

    def one(self, piece):
        held = (n for n, group in enumerate(self.groups) if set(group) <= set(piece.units))
        return next((failure("Error" if self.alike else f"Error{n}") for n in held), PASS)


def named(graph, test):
    return sorted(each.units for each in find_faults(graph, test))


@pytest.mark.parametrize("count", [100, 1_000, 10_000])
def test_one_fault_takes_runs_in_the_logarithm_of_the_nodes(count):
    test = BackEnd([count - 1])
    assert named(chain(["Add"] * count), test) == [(count - 1,)]
    assert test.runs <= 2 * math.ceil(math.log2(count)) + 4


@given(st.lists(st.sampled_from("ABC"), min_size=1, max_size=60), st.data())
def test_exactly_the_faulty_nodes_are_named(operators, data):
    faulty = data.draw(st.sets(st.sampled_from(range(len(operators)))))
    groups = [(n,) for n in faulty]
    assert named(chain(operators), BackEnd(*groups)) == sorted(groups)


def test_a_fusion_is_named_as_its_smallest_group_even_across_the_middle():
    assert named(chain(map(str, range(64))), BackEnd([31, 32])) == [(31, 32)]


def test_a_fault_that_every_layer_repeats_is_narrowed_only_once():
    layer = ["Pad", "Pool", "Relu", "Pool"]
    groups = [(4 * n, 4 * n + 1) for n in range(50) if n != 7]
    test = BackEnd(*groups, alike=True)
    assert named(chain(layer * 50), test) == groups
    assert test.runs < 150


def test_only_the_first_failure_is_narrowed_with_its_sizes_joined():
    asked, back_end = [], BackEnd([1], [2])
    list(find_faults(chain("ABCD"), lambda pieces: asked.extend(pieces) or back_end(pieces)))
    assert asked[0] == Subgraph((0, 1, 2, 3), "compare", joined=True)
    assert {piece.until for piece in asked if piece.joined} == {"compare", "import"}
    assert not any(
        piece.joined
        for piece in asked
        if 1 not in piece.units and 3 in piece.units and 0 in piece.units
    )


@pytest.mark.parametrize("seen", [untestable("no trace"), failure(stopped="timeout")])
def test_no_node_is_named_for_what_cannot_be_narrowed(seen):
    (found,) = find_faults(chain("ABCD"), lambda pieces: [seen] * len(pieces))
    assert isinstance(found, Unnarrowed)


def test_no_node_is_named_unless_fresh_runs_agree():
    flaky = Judgement(verdict="bug", observation=failure().observation, runs=3, alike=1)
    found = find_faults(
        chain("AB"), lambda pieces: [flaky if p.runs > 1 else failure() for p in pieces]
    )
    assert [type(each) for each in found] == [Unnarrowed]


def test_a_failure_that_takes_most_of_the_model_names_no_node():
    found = list(find_faults(chain(map(str, range(500))), BackEnd(range(500))))
    assert not any(isinstance(each, Fault) for each in found)
    assert "many nodes together" in str(found[0])


@pytest.mark.parametrize(("stage", "count"), [("import", 3), ("build", 1)])
def test_only_the_later_faults_that_take_a_build_run_out_of_time(stage, count):
    def test(pieces):
        return [
            failure(stage=stage, seconds=100) if {3, 9, 14} & {*p.units} else PASS for p in pieces
        ]

    found = list(find_faults(chain(map(str, range(16))), test, seconds=50))
    assert sum(isinstance(each, Fault) for each in found) == count
    assert ("--seconds" in str(found[-1])) == (stage == "build")


def test_a_twin_that_fails_for_one_node_is_not_named_as_a_group():
    graph = chain(["Pad", "Pool", "Relu", "Pad", "Pool"])
    assert named(graph, BackEnd([0, 1], [3])) == [(0, 1), (3,)]
