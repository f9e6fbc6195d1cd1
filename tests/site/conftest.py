import shutil

import pytest
from playwright.sync_api import sync_playwright

from matrix.core.findings import Explained, Node
from matrix.core.store.store import Store
from matrix.grid.reader import Reader
from matrix.subjects.loader import restore
from tests.support.index import LoopbackIndex
from tests.support.project import Project, program
from tests.support.repository import git

HOSTILE = "=<script>alert(1)</script>&\"'\x1b[31m\x07]]>"

SUITE = """
import lib
from _names import CASES
cases = lambda: CASES
def run(name):
    yield "import"
    if name in ("conv", "pool") and lib.version < (1, 2):
        raise NotImplementedError(f"no {name}")
    if name == "reshape":
        raise NotImplementedError(f"/opt/build/src/shape.cc:{lib.version[1]}: a shape at {hex(id(name))} must be a constant")
    yield "compare"
    assert name not in ("add_int", "pool") or lib.version < (1, 2), "output y is wrong"
    yield "compare optional"
    assert name != "norm", "optional output Mean is wrong"
"""
CASES = {
    "add": "Add",
    "add_int": "Add",
    "conv": "Conv",
    "pool": "Pool",
    "norm": "Norm",
    "reshape": "Reshape",
    "reshape-const": "Reshape",
    "<odd>/name": "../<Odd>",
    "odd2": "../<Odd>",
}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def explain(project, name, operators):
    """As `matrix run --explain` would, for a script that stands in for a model."""
    reader = Reader(Store(project.results, print), restore)
    nodes = [(Node(node="n", op=op, outcome="unsupported", summary=""),) for op in operators]
    for cell in reader.results_of(restore(reader.store.repro(name))).cells:
        reader.store.add_explanation(
            cell.repro.code, cell.setup.lock, Explained(groups=tuple(nodes))
        )


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A project with every kind of result, and its site."""
    index = LoopbackIndex()
    project = Project(tmp_path_factory.mktemp("published"), index, fakes=("uv", "python"))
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
    project.repro(
        "reads",
        "import lib\nlimit = open('limit.txt').read()\nassert lib.version[1] < int(limit), f'over {limit} in {__file__}\\nsee the second line'",
    )
    project.write("repros/limit.txt", "2")
    project.repro("nested", "raise KeyError(open('data/page.html').read())")
    project.write("repros/data/page.html", "deep")
    project.repro("apple", "import lib", header='platform = "macos 27"')
    conditions = 'conditions = { "-const" = "its shape is a constant" }'
    project.repro("suites/ops", SUITE, header=f"suite = true\n{conditions}")
    project.write("repros/suites/_names.py", f"CASES = {CASES}")
    git(project.folder, "init")
    git(project.folder, "add", "repros")
    project.repro(
        "encoder",
        'import lib\nprint("stage: import")\nassert lib.version >= (1, 2), "no Conv"',
        header='reference = "the evaluator; tolerance 0.001"',
    )
    project.matrix("run")
    explain(project, "encoder", ["Conv", "<Odd>"])
    project.matrix("run", "--repro", "ops")
    project.matrix("run", "--repro", "pair", "--today", "--pin", "dep==1.0")
    project.bisect("--repro", "mended")
    shutil.rmtree(project.folder / "repros")  # the store alone must do
    project.matrix("site")
    project.site = project.folder / "site" / "public"
    yield project
    index.close()


@pytest.fixture(scope="session")
def browser():
    chrome = shutil.which("google-chrome") or program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chrome, args=QUIET)


@pytest.fixture
def page(browser):
    opened, errors = browser.new_page(), []
    opened.on("console", lambda message: errors.append(message.text))
    opened.on("pageerror", errors.append)
    opened.on("dialog", errors.append)
    yield opened
    opened.close()
    assert errors == []
