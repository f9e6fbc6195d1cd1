import pytest


@pytest.fixture
def row():
    return [3.0, 1.0, 2.0]
