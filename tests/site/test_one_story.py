"""Every page, badge, data row and search hit says the same of a result, and none is falsely green."""

import csv
import json
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import feedparser
import pytest
import uv
from playwright.sync_api import expect

from tests.support.index import LoopbackIndex
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("story")

ADDRESS = "https://example.invalid/matrix/"
SUITE = """
'''Operators on lib.'''
import lib
CASES = {"cast1": "Cast", "cast2": "Cast", "sign": "Sign", "fill": "Fill", "conv": "Conv"}
cases = lambda: CASES
def run(name):
    yield "import"
    if name in ("cast1", "cast2", "conv") and lib.version < (1, 2):
        raise NotImplementedError(f"no {name}")
    if name == "fill" and lib.version > (1, 0):
        raise RuntimeError("the VM cannot handle this intrinsic")
    yield "compare"
    assert not name.startswith("cast"), "output y is wrong"
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A site whose grid leaves out the last release without the slowdown, 0.9."""
    index = LoopbackIndex()
    project = Project(tmp_path_factory.mktemp("story"), index, fakes=("uv", "python"))
    for version, slow, healed in (
        ("0.9", 10, 10),
        ("1.0", 130, 10),
        ("1.1", 130, 130),
        ("1.2", 130, 10),
    ):
        index.add("lib", version, f"slow, healed = {slow}, {healed}")
    index.history("dep", "pp")
    project.grid(lib=["1.0", "1.1", "1.2"], dep=["1.0", "1.1"])
    measured = 'measure = "cost"\nreported = {{ lib = "{}" }}'.format
    project.repro("slow", "import lib\nprint('cost', lib.slow)", header=measured("1.0"))
    project.repro("healed", "import lib\nprint('cost', lib.healed)", header=measured("1.1"))
    project.repro("apple", "import lib", header='platform = "macos 27"')
    project.repro(
        "sign_nan",
        '"""Sign turns NaN into 0."""\nimport sys, lib, dep\nassert sys.argv[1:], "NaN is lost"',
        ["lib", "dep"],
        header='upstream = "https://example.invalid/issues/4711"\ntags = ["nonfinite"]\n'
        'cases = { workaround = ["--mask"] }\nworkaround = "Mask the NaNs first."',
    )
    project.repro("suites/ops", SUITE, header="suite = true")
    project.table = project.matrix("run").stdout
    project.matrix("run", "--repro", "ops")
    project.matrix("site", "--url", ADDRESS)
    project.site = project.folder / "site" / "public"
    with (project.site / "data/results.csv").open(newline="") as file:
        project.rows = list(csv.DictReader(file))
    yield project
    index.close()


def visit(page, story, path):
    file, mark, rest = re.match(r"([^?#]*)([?#]?)(.*)", path).groups()
    page.goto(next(story.site.glob(file)).as_uri() + mark + rest)


def in_csv(story, repro):
    return {row["version"]: row["verdict"] for row in story.rows if row["repro"] == repro}


def badge(story, repro):
    return ElementTree.parse(story.site / f"badges/{repro}.svg").getroot()[0].text


def test_a_slow_release_is_affected_everywhere_with_the_amount(page, story):
    states = {"1.0": "pass", "1.1": "affected", "1.2": "pass"}
    amount = "1.1 prints a number 13 times higher than 1.0"
    assert in_csv(story, "healed") == states
    assert re.search(r"healed +- +pass +affected +pass +1.1 prints a number 13 times", story.table)
    for path in "index.html", "repros/healed.html":
        visit(page, story, path)
        expect(page.locator("tr[data-repro=healed] td a")).to_have_text([*states.values()])
        expect(page.locator("main")).to_contain_text(amount)


def test_a_slowdown_older_than_the_grid_is_measured_against_a_good_release(page, story):
    assert in_csv(story, "slow") == {"0.9": "pass"} | dict.fromkeys(
        ["1.0", "1.1", "1.2"], "affected"
    )
    visit(page, story, "repros/slow.html")
    expect(page.locator("#status")).to_have_text("still affects lib 1.2")


def test_a_pass_on_another_system_is_no_pass_in_the_data_either(story):
    assert set(in_csv(story, "apple").values()) == {"not tested there"}
    records = json.loads((story.site / "data/results.json").read_text())
    apple = {(each["verdict"], each["state"]) for each in records if each["repro"] == "apple"}
    assert apple == {("pass", "not tested there")}


def test_new_wrong_results_are_in_the_headline_and_grouped_by_operator(page, story):
    visit(page, story, "upgrade.html?from=1.1&to=1.2")
    expect(page.get_by_role("status")).to_contain_text(
        "0 broke, 2 went from an error to a silent wrong result, 1 got fixed"
    )
    expect(page.locator("#now-wrong li > a")).to_have_text(["Cast"])


def test_an_operator_whose_tests_pass_links_and_counts_its_known_bug(page, story):
    visit(page, story, "operators/ops/sign*")
    expect(page.locator(".verdict")).to_contain_text("Sign partly works on lib 1.2")
    expect(page.locator(".verdict")).to_contain_text("1 known bug")
    page.get_by_role("link", name="Sign turns NaN into 0").click()
    expect(page.locator("#status")).to_have_text("fails on lib 1.2")


@pytest.mark.parametrize(
    ("asked", "title", "where"),
    [
        ("the VM cannot handle this intrinsic", "Fill on lib", "lib 1.1, 1.2; still broken"),
        ("NotImplementedError: no conv", "Conv on lib", "lib 1.0, 1.1; fixed by 1.2"),
        ("turns NaN", "Sign turns NaN into 0", "fails on lib 1.2"),
        ("#4711", "Sign turns NaN into 0", "fails on lib 1.2"),
        ("nonfinite", "Sign turns NaN into 0", "fails on lib 1.2"),
    ],
)
def test_a_search_hit_gives_its_title_its_releases_and_what_became_of_it(
    page, story, asked, title, where
):
    visit(page, story, "index.html")
    page.get_by_label("Search").fill(asked)
    expect(page.locator("#same li", has_text=title)).to_contain_text(where)


def test_search_recovers_from_a_failed_load(browser, story):
    page = browser.new_page()
    page.route(
        "**/search.js",
        lambda route: route.abort() if "/data/" in route.request.url else route.continue_(),
    )
    visit(page, story, "index.html?q=nonfinite")
    expect(page.get_by_role("status")).to_contain_text("did not load")
    page.unroute("**/search.js")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#same a")).to_have_count(1)
    page.close()


@pytest.mark.parametrize(
    ("query", "said"),
    [("of=lib&from=0.1&to=1.2", "We have not tested lib 0.1"), ("of=jax", "no results for jax")],
)
def test_a_link_to_what_was_not_tested_says_so(page, story, query, said):
    visit(page, story, f"upgrade.html?{query}")
    expect(page.get_by_role("status")).to_contain_text(said)
    expect(page.locator("#changes li")).to_have_count(0)


def test_a_release_lists_only_its_own_packages_bugs(page, story):
    assert "Sign turns NaN" in (story.site / "releases/lib-1.2.html").read_text()
    for path in story.site.glob("releases/dep-*"):
        page.goto(path.as_uri())
        expect(page.get_by_role("heading", name="Known bugs on this release")).to_have_count(0)


def test_a_failing_result_states_its_workaround(page, story):
    visit(page, story, "repros/sign_nan.html")
    page.get_by_role("link", name="bug", exact=True).first.click()
    expect(page.locator(":target")).to_contain_text("Mask the NaNs first.")


def test_a_shared_link_opens_at_what_it_filters(page, story):
    page.set_viewport_size({"width": 390, "height": 600})
    visit(page, story, "index.html?tag=nonfinite")
    expect(page.locator("tr[data-repro=sign_nan]").first).to_be_in_viewport()


def test_pages_data_and_badges_agree_on_every_state_and_count(page, story):
    plain = [row for row in story.rows if not row["operator"]]
    for repro in {row["repro"] for row in plain}:
        stored = {(r["case"], r["version"], r["state"]) for r in plain if r["repro"] == repro}
        for path in "index.html", f"repros/{repro}.html":
            visit(page, story, path)
            shown = page.locator(f"tr[data-repro={repro}] td:has(a)").evaluate_all(
                "cells => cells.map(c => [c.parentNode.dataset.case, c.dataset.release, c.textContent])"
            )
            assert set(map(tuple, shown)) == stored, path
        status = page.locator("#status").inner_text()
        assert badge(story, repro) == f"{repro}: {status}"
        newest = {state for case, version, state in stored if (case, version) == ("", "1.2")}
        assert bool(re.match("fixed|passes", status)) == (newest == {"pass"})

    newest = [row for row in story.rows if row["operator"] and row["version"] == "1.2"]
    visit(page, story, "operators.html")
    keys = page.locator(".key a[href*='release=1.2']").all_inner_texts()
    assert sorted(keys) == sorted(
        f"{k} {n}" for k, n in Counter(r["outcome"] for r in newest).items()
    )
    for operator in {row["operator"] for row in newest}:
        visit(page, story, f"operators/ops/{operator.lower()}*")
        tests = sum(row["operator"] == operator for row in newest)
        expect(page.locator("table.cases tbody tr")).to_have_count(tests)
        expect(page.locator(".verdict")).to_contain_text(
            f"its {tests} tests" if tests > 1 else "only test"
        )

    everything = {(row["repro"], row["case"]) for row in story.rows}
    for old, new in ("1.0", "1.1"), ("1.1", "1.2"):
        visit(page, story, f"upgrade.html?of=lib&from={old}&to={new}")
        expect(page.get_by_role("status")).to_contain_text(f"From {old} to {new}")
        tally = page.get_by_role("status").inner_text().partition(": ")[2]
        counts = page.locator("#changes .count").all_inner_texts()
        assert sum(map(int, counts)) == len(everything)
        visit(page, story, f"releases/lib-{new}.html")
        expect(page.locator(".lead")).to_contain_text(f"Since {old}: {tally}")
        assert page.locator(f"[id*='since-{old}'] .count").all_inner_texts() == counts


def test_the_requirements_start_with_the_pins_and_install_by_the_pages_command(
    page, story, tmp_path
):
    visit(page, story, "index.html")
    link = page.get_by_role("link", name="Download requirements.txt")
    expect(link).to_have_attribute("download", "")
    text = (story.site / link.get_attribute("href")).read_text()
    (tmp_path / "requirements.txt").write_text(text)
    command = page.locator(".stack .command").inner_text().replace("uv ", f"{uv.find_uv_bin()} ")
    env = story.env | {"UV_CACHE_DIR": str(tmp_path / "cache"), "VIRTUAL_ENV": ".venv"}
    subprocess.run(command, shell=True, cwd=tmp_path, env=env, check=True)
    installed = sorted(path.stem for path in tmp_path.glob(".venv/lib/*/*/*.dist-info"))
    assert installed == sorted(pin.replace("==", "-") for pin in text.splitlines()[:2])


def test_a_feed_reader_gets_links_that_lead_to_pages(story):
    feed = feedparser.parse((story.site / "feed.xml").read_bytes())
    assert not feed.bozo and feed.entries
    for entry in feed.entries:
        assert entry.link.startswith(ADDRESS) and entry.updated_parsed
        assert (story.site / entry.link.removeprefix(ADDRESS).partition("#")[0]).is_file()
