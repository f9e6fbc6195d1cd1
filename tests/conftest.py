import hypothesis
import pytest

from tests.support.index import LoopbackIndex
from tests.support.project import Project

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=300)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def index():
    served = LoopbackIndex()
    yield served
    served.close()


@pytest.fixture
def project(tmp_path, index):
    return Project(tmp_path, index)


@pytest.fixture
def one_release(project, index):
    """A grid of one healthy release, for tests about running."""
    index.history("lib", "p")
    project.grid(lib=["1.0"])
    return project
