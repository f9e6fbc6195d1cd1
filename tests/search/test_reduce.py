from hypothesis import given
from hypothesis import strategies as st

from matrix.search.reduce import reduce_to_one


@given(st.integers(0, 99))
def test_one_cause_among_a_hundred_takes_eight_tests(cause):
    tried = set()
    assert reduce_to_one(range(100), lambda subset: tried.add(subset) or cause in subset) == (
        cause,
    )
    assert len(tried) <= 8


@given(st.sets(st.integers(0, 19), min_size=1))
def test_expecting_one_cause_still_finds_several(causes):
    assert set(reduce_to_one(range(20), lambda subset: causes <= set(subset))) == causes
