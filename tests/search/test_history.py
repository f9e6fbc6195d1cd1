import math
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from matrix.judge.verdict import Judgement
from matrix.search.affected import specifier
from matrix.search.history import Change, changes, inferred, narrow
from matrix.search.reduce import reduce

STATES = {
    "p": Judgement(verdict="pass"),
    "b": Judgement(verdict="bug", failure="one"),
    "B": Judgement(verdict="bug", failure="two"),
    "o": Judgement(verdict="other", failure="three"),
    "O": Judgement(verdict="other", failure="four"),
    "u": Judgement(verdict="untestable"),
}
runs = st.lists(
    st.tuples(st.sampled_from(sorted(STATES)), st.integers(1, 6)), min_size=1, max_size=8
)
histories = runs.map(lambda parts: "".join(letter * count for letter, count in parts))


def search(history, seeds=()):
    asked = []

    def probe(positions):
        asked.extend(positions)
        return [STATES[history[position]] for position in positions]

    tested = narrow(len(history), [seed % len(history) for seed in seeds], probe)
    assert len(asked) == len(set(asked))
    return tested


def scan(history):
    """Every break and fix, by looking at every release."""
    decisive = [(n, letter.lower()) for n, letter in enumerate(history) if letter in "pbB"]
    return [
        Change("fixed" if new == "p" else "broke", before, after)
        for (before, old), (after, new) in pairwise(decisive)
        if old != new
    ]


@given(histories, st.lists(st.integers(0, 50), max_size=4))
def test_no_transition_is_contradicted_by_a_linear_scan(history, seeds):
    for change in changes(search(history, seeds)):
        if change.kind == "changed":
            assert history[change.before] != history[change.after]
            assert {history[change.before], history[change.after]} not in ({"p", "b"}, {"p", "B"})
            assert "u" not in history[change.before] + history[change.after]
            assert set(history[change.before + 1 : change.after]) <= {"u"}
        else:
            assert change in scan(history)


@given(histories)
def test_with_every_release_seeded_it_is_the_linear_scan(history):
    found = changes(search(history, range(len(history))))
    assert [change for change in found if change.kind != "changed"] == scan(history)


@given(histories)
def test_ends_that_disagree_always_give_a_break_or_a_fix(middle):
    assert any(change.kind == "broke" for change in changes(search(f"p{middle}b")))


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from(["pb", "bp"]))
def test_a_clean_history_takes_a_logarithm_of_probes(old, new, letters):
    tested = search(letters[0] * old + letters[1] * new)
    assert len(tested) <= math.ceil(math.log2(old + new)) + 2
    assert [(change.before, change.after) for change in changes(tested)] == [(old - 1, old)]


def test_the_end_of_one_failure_is_not_the_fix_of_another():
    assert changes(search("bbBBpp")) == [Change("changed", 1, 2), Change("fixed", 3, 4)]


def test_untestable_ends_do_not_hide_what_lies_between():
    assert changes(search("uupbuu")) == [Change("broke", 2, 3)]


def test_only_releases_between_alike_ones_are_inferred():
    assert set(inferred(search("pppppb"))) == {1}


VERSIONS = ["1.0rc1", "1.0", "1.0.post1", "1.1.dev0", "1.1rc0", "1.1rc1", "1.1", "1.1.post1", "2.0"]


@given(st.sets(st.sampled_from(VERSIONS), min_size=1), st.data(), st.booleans())
def test_a_specifier_matches_exactly_the_affected(chosen, data, open_ended):
    releases = sorted(chosen, key=Version)
    affected = data.draw(st.sets(st.sampled_from(releases), min_size=1))
    matching = SpecifierSet(specifier(releases, affected, open_ended=open_ended))
    assert set(matching.filter(releases, prereleases=True)) == affected


@given(st.integers(1, 30), st.data())
def test_minimising_finds_just_the_changes_that_matter(count, data):
    names = [f"p{n}" for n in range(count)]
    needed = data.draw(st.sets(st.sampled_from(names), min_size=1, max_size=3))
    assert set(reduce(names, lambda subset: needed <= set(subset))) == needed
