import pytest

from matrix.envs.environment import cache_folder
from tests.support.project import Project


@pytest.fixture
def real(tmp_path):
    """A folder with no results, on the default index and the user's own cache."""
    return Project(tmp_path, cache=cache_folder())
