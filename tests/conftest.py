import importlib.metadata
import importlib.util
import py_compile
import re
from pathlib import Path

import hypothesis
import pytest

from tests.support.index import LoopbackIndex
from tests.support.own import Own
from tests.support.project import Project
from tests.support.repository import Repository

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=300)
hypothesis.settings.load_profile("seeded")
UNCHECKED = py_compile.PycInvalidationMode.UNCHECKED_HASH


@pytest.fixture
def index():
    served = LoopbackIndex()
    yield served
    served.close()


@pytest.fixture
def other_index():
    served = LoopbackIndex()
    yield served
    served.close()


@pytest.fixture
def demo(project, index):
    """Makes demo 1.0 to 4.0, with the code `old` up to 2.0 and `new` from 3.0, and a repro of it."""

    def make(
        code, old="def f(): return 1", new="def f(): raise ValueError('bad shape')", **options
    ):
        for major in range(1, 5):
            index.add("demo", f"{major}.0", old if major < 3 else new)
        project.repro(code=code, needs=["demo"], **options)
        return project

    return make


@pytest.fixture(scope="session")
def runner_files(tmp_path_factory):
    """With bytecode that is valid anywhere, or each test would compile pytest again."""
    files, compiled = {}, tmp_path_factory.mktemp("bytecode") / "one.pyc"
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        for file in importlib.metadata.files(name):
            unused = re.match(
                r"\.\.|pygments/(lexers|styles)/(?!_[_m]|python|diff|default)", str(file)
            )
            if file.suffix == ".py" and not unused:
                py_compile.compile(file.locate(), compiled, invalidation_mode=UNCHECKED)
                files[importlib.util.cache_from_source(file)] = compiled.read_bytes()
                files[str(file)] = Path(file.locate()).read_bytes()
    files["pytest-9.0.dist-info/entry_points.txt"] = (
        "[console_scripts]\npytest = pytest:console_main"
    )
    return files


@pytest.fixture
def with_pytest(project, index, request):
    """Beside one that is as old as lib, and cannot run."""
    index.add("pytest", "6.0", "raise AttributeError('__spec__')", day=1)
    files = {} if "python" in project.fakes else request.getfixturevalue("runner_files")
    index.add("pytest", "9.0", files=files, day=1800)


@pytest.fixture
def project(tmp_path, index, request):
    marker = request.node.get_closest_marker("fakes")
    made = Project(tmp_path, index, fakes=marker.args if marker else ())
    yield made
    made.close()


@pytest.fixture
def own(project, with_pytest):
    """With no release of `lib` or `dep` yet."""
    return Own(project)


@pytest.fixture
def repository(project, index, tmp_path):
    """Of `lib`, with a repro of it, and no release yet."""
    project.repro()
    return Repository(tmp_path / "clone", index)


@pytest.fixture
def one_release(project, index):
    """A grid of one healthy release, for tests about running."""
    index.history("lib", "p")
    project.grid(lib=["1.0"])
    return project
