from hypothesis import given
from hypothesis import strategies as st

from matrix.builds.commit_proof import CandidateCommit, Flip, TryResult, prove
from matrix.judge.verdict import Judgement

COMMITS = "abcdef"
PASS = Judgement(verdict="pass")


def proven(order, has_changed, can_apply=True):
    def run(commits, undo):
        present = set(COMMITS) - set(commits) if undo else set(commits)
        if not undo and not can_apply:
            return TryResult.CONFLICT
        return (
            Flip(commits[0], PASS, PASS, undo)
            if has_changed(present) != undo
            else TryResult.NO_EFFECT
        )

    candidates = [CandidateCommit(each, COMMITS.index(each), frozenset("x")) for each in order]
    flip, _ = prove(candidates, run, 20)
    return flip and flip.commit


@given(st.permutations(COMMITS), st.sets(st.sampled_from(COMMITS), min_size=1), st.booleans())
def test_of_commits_that_are_all_needed_the_last_is_named(order, causes, can_apply):
    assert proven(order, causes.issubset, can_apply) == max(causes)


@given(st.permutations(COMMITS), st.sets(st.sampled_from(COMMITS), min_size=1))
def test_of_commits_that_are_each_enough_the_first_is_named(order, causes):
    assert proven(order, lambda present: bool(causes & present)) == min(causes)


def test_none_is_named_where_an_untried_commit_has_a_part():
    assert proven("abcde", {"b", "f"}.issubset) is None
