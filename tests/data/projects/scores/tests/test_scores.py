import scores


def test_best(row):
    assert scores.best(row, [False, True, True]) == 2


def test_total(row):
    assert scores.total(row) == 6
