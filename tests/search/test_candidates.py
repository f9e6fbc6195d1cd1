import pytest

from matrix.core.release import Release, nearest, newest_on
from matrix.errors import InputError
from matrix.search.candidates import Scope, candidates, sample

RELEASES = [
    Release(version="1.0", uploaded=10),
    Release(version="1.0.post1", uploaded=20),
    Release(version="1.1", uploaded=30, yanked=True),
    Release(version="1.2rc1", uploaded=40),
    Release(version="1.2", uploaded=50),
]


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({}, "1.0 1.0.post1 1.2"),
        ({"pre": True}, "1.0 1.0.post1 1.2rc1 1.2"),
        ({"bad": "1.2rc1"}, "1.0 1.0.post1 1.2rc1 1.2"),
        ({"good": "1.2", "bad": "1.1"}, "1.1 1.2"),
        ({"first": "1.0.post1"}, "1.0.post1 1.2"),
        ({"last": "1.0"}, "1.0"),
        ({"first": "1.1.1", "last": "1.2rc9"}, "1.2rc1"),
        ({"within": ("lib<1.2", "other<1")}, "1.0 1.0.post1"),
    ],
)
def test_candidates(scope, expected):
    found = candidates(RELEASES, Scope(package="lib", **scope))
    assert " ".join(release.version for release in found) == expected


def test_an_empty_range_says_what_there_is():
    with pytest.raises(InputError, match=r"from 1\.0 to 1\.2"):
        candidates(RELEASES, Scope(package="lib", first="3"))


def test_a_heavy_package_is_searched_over_eight_series_and_the_reported_release():
    releases = [Release(version=f"2.{minor}.{patch}") for minor in range(12) for patch in (0, 1)]
    assert candidates(releases, Scope(package="torch"))[0].version == "2.4.0"
    assert candidates(releases, Scope(package="torch", reported="2.1.1"))[0].version == "2.1.1"
    assert candidates(releases, Scope(package="torch", first="2.0"))[0].version == "2.0.0"


@pytest.mark.parametrize(
    ("wanted", "found"), [("0.3", "1.0"), ("1.0.5", "1.0.post1"), ("7", "1.2")]
)
def test_the_nearest_release_is_final(wanted, found):
    assert nearest(RELEASES, wanted).version == found


@pytest.mark.parametrize(("instant", "found"), [(45, "1.0.post1"), (1, "1.0"), (None, "1.2")])
def test_the_newest_on_a_date_or_else_the_first(instant, found):
    assert newest_on(RELEASES, instant).version == found


@pytest.mark.parametrize(
    ("package", "series", "expected"),
    [
        ("lib", 3, list(range(12))),
        ("lib", 4, [0, 3, 4, 7, 8, 11, 12, 15]),
        ("torch", 2, [0, 3, 4, 7]),
    ],
)
def test_a_search_samples_both_ends_of_each_series_or_all_of_a_few(package, series, expected):
    releases = [
        Release(version=f"2.{minor}.{patch}") for minor in range(series) for patch in range(4)
    ]
    assert sorted(sample(releases, Scope(package=package))) == expected
