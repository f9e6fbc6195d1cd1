import pytest

from tests.support.index import LoopbackIndex
from tests.support.project import Project

HOSTILE = "=<script>alert(1)</script>&\"'\x1b[31m\x07]]>"

SUITE = """
import lib
cases = lambda: {"add": "Add", "add_int": "Add", "conv": "Conv", "<odd>/name": "../<Odd>", "odd2": "../<Odd>"}
def run(name):
    yield "import"
    if name == "conv" and lib.version < (1, 2):
        raise NotImplementedError("no conv")
    yield "compare"
    assert name != "add_int" or lib.version < (1, 2)
"""


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A project with every kind of result, and its site."""
    index = LoopbackIndex()
    project = Project(tmp_path_factory.mktemp("published"), index)
    index.history("lib", "bbp")
    index.add("dep", "1.0")
    index.add("dep", "2.0")
    project.grid(lib=["1.0", "1.2"], dep=["1.0", "2.0"])
    header = (
        'upstream = "https://example.invalid/1"\ntags = ["mask"]\ncases = { workaround = ["x"] }'
    )
    project.repro(
        "mended",
        '"""A bug that got fixed."""\nimport sys, lib\nsys.argv[1:] or lib.check()',
        header=header,
    )
    project.repro("regressed", "import lib\nassert lib.version < (1, 2), 'newer is worse'")
    project.repro("pair", "import dep\nassert dep.version < (2,)", ["lib", "dep"])
    project.repro("skips", "raise SystemExit(125)")
    project.repro("drifts", "import lib\nlib.gone")
    project.repro(
        "Hostile <b>",
        f"'''<img src=x onerror=alert(1)>'''\nprint({HOSTILE!r})\nraise ValueError({HOSTILE!r})",
        header='upstream = "javascript:alert(1)"\ntags = ["<i>"]',
    )
    project.repro("suites/ops", SUITE, header="suite = true")
    project.matrix("run")
    project.matrix("run", "--repro", "ops")
    project.matrix("run", "--repro", "pair", "--today", "--pin", "dep==1.0")
    project.bisect("--repro", "mended")
    project.matrix("site")
    index.close()
    project.site = project.folder / "site" / "public"
    return project
