"""A badge or a headline claims no more than the cells behind it show."""

import re
from xml.etree import ElementTree

import pytest

from tests.support.index import BEHAVIOURS

pytestmark = pytest.mark.fakes("uv", "python")


def render(project):
    project.matrix("run")
    project.matrix("site")
    return project.folder / "site" / "public"


def badge(site):
    return ElementTree.parse(site / "badges/bug.svg").getroot()[0].text


def text(page):
    words = re.sub(r"<[^>]+>", " ", page.read_text().replace("<wbr>", "")).split()
    return " ".join(words).replace(" ,", ",")


def test_a_fix_after_a_yanked_release_may_have_come_with_that_one(project, index):
    index.add("lib", "1.0", BEHAVIOURS["b"])
    index.add("lib", "1.1", BEHAVIOURS["p"], yanked=True)
    index.add("lib", "1.2", BEHAVIOURS["p"])
    project.grid(lib=["1.0", "1.2"])
    project.repro()
    site = render(project)
    assert badge(site) == "bug: fixed by lib 1.2"
    assert "1.1 (yanked) could not be run" in text(site / "repros/bug.html")
    assert "Since 1.0: 0 broke, 1 got fixed" in text(site / "releases/lib-1.2.html")
    assert "1.0 to 1.2 0 broke, 1 got fixed" in text(site / "upgrade.html")


def test_a_bug_that_takes_another_pin_names_it(project, index):
    index.history("lib", "p")
    index.history("dep", "pb")
    project.grid(lib=["1.0"], dep=["1.0", "1.1"])
    project.repro(code="import dep\ndep.check()", needs=["lib", "dep"])
    site = render(project)
    assert badge(site) == "bug: fails on lib 1.0 with dep 1.1"
    assert "on lib 1.0 bug with dep 1.1" in text(site / "index.html")


def test_a_repro_that_stops_passing_for_another_reason_is_news(project, index):
    index.history("lib", "po")
    project.grid(lib=["1.0", "1.1"])
    project.repro(header='failure = ["bad shape"]')
    site = render(project)
    assert badge(site) == "bug: cannot tell on lib 1.1"
    assert "lib 1.0 to 1.1 0 broke, 0 got fixed, 1 changed without a clear break or fix" in text(
        site / "index.html"
    )


def test_a_release_lists_what_its_pre_releases_changed_for_good(project, index):
    versions = ["1.9", "1.10rc0", "1.10rc1", "1.10"]
    for version in versions:
        index.add("lib", version, f"name = {version!r}")
    project.grid(lib=versions)
    project.repro("lasting", "import lib\nassert lib.name == '1.9'")
    project.repro("brief", "import lib\nassert lib.name != '1.10rc0'")
    site = render(project)
    final = text(site / "releases/lib-1.10.html")
    assert (
        "1 broke" in final
        and "lasting It passed, and now shows the bug; it changed between 1.9 and 1.10rc0" in final
    )
    assert "brief It passed" not in final
    assert "2 broke" in text(site / "releases/lib-1.10rc0.html")
    assert "lib 1.9 to 1.10 1 broke, 0 got fixed" in text(site / "index.html")
    places = re.findall(r"lib (\S+): lock file", text(site / "runs/brief--1.html"))
    assert places == ["1.9", "1.10rc1", "1.10", "1.10rc0"]


def test_a_pre_release_that_few_repros_ran_on_gets_no_column(project, index):
    for version in ("1.9", "1.10rc0", "1.10", "1.11rc0"):
        index.add("lib", version, BEHAVIOURS["p"])
    project.grid(lib=["1.9", "1.10"])
    project.repro(), project.repro("second"), project.repro("third", "import lib")
    project.matrix("run", "--repro=third", "--pin=lib==1.10rc0", "--pin=lib==1.11rc0")
    site = render(project)
    assert "Bug 1.9 1.10 1.11rc0 " in text(site / "index.html")
    assert "1.9 1.10rc0 1.10" in text(site / "repros/third.html")


def test_a_break_that_another_package_caused_is_not_the_releases(project, index):
    for minor, day in ((0, 10), (1, 30)):
        index.add("lib", f"1.{minor}", requires=["dep"], day=day)
        index.add("dep", f"1.{minor}", BEHAVIOURS["pb"[minor]], day=day)
    project.grid(lib=["1.0", "1.1"])
    project.repro(code="import lib, dep\ndep.check()")
    project.bisect("--repro=bug")
    said = text(render(project) / "releases/lib-1.1.html")
    assert "0 broke, 0 got fixed, 1 broke because of another package" in said


def test_a_secret_beside_a_script_is_neither_stored_nor_published(one_release):
    one_release.repro(code="open('remote.txt'), open('plain.txt')", header='public = ["*.txt"]')
    one_release.write("repros/remote.txt", "https://me:hunter2@example.invalid/")
    one_release.write("repros/plain.txt", "1")
    site = render(one_release)
    assert sorted(path.name for path in site.glob("source/bug/*")) == ["bug.py", "plain.txt"]
    assert "with your own copy of remote.txt" in text(site / "runs/bug--1.html")
