"""The site as visitors use it: they paste its commands, compare its pages and look for errors."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

import pytest
import uv
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("site")


def visit(page, published, pattern):
    page.goto(next(published.site.glob(pattern)).as_uri())


@pytest.mark.parametrize(
    ("start", "row", "state", "said"),
    [
        ("index.html", "reads", "bug", "AssertionError: over 2"),
        ("index.html", "reads", "pass", ""),
        ("index.html", "nested", "bug", "KeyError: 'deep'"),
        ("index.html", "Hostile", "bug", "ValueError: =<script>"),
        ("index.html", "workaround", "pass", ""),
        ("operators/ops/add*", "add_int", "wrong result", "output y is wrong"),
        ("operators/ops/odd*", "<odd>/name", "works", ""),
    ],
)
def test_a_runs_downloads_and_command_show_it_again(
    page, published, tmp_path, start, row, state, said
):
    visit(page, published, start)
    page.locator("tbody tr", has_text=row).locator("td").get_by_role(
        "link", name=state
    ).first.click()
    card = page.locator(":target")
    expect(card.locator(".command")).to_be_visible()  # evaluate_all does not wait for the page.
    for address in card.locator("a[download]").evaluate_all("links => links.map(a => a.href)"):
        file = Path(url2pathname(urlsplit(address).path))
        (tmp_path / file.name).write_bytes(file.read_bytes())
    path = f"{Path(uv.find_uv_bin()).parent}{os.pathsep}{os.environ['PATH']}"
    env = published.env | {
        "PATH": path,
        "PYTHONPATH": "",
        "UV_CACHE_DIR": str(published.cache / "visitor"),
    }
    command = card.locator(".command").inner_text()
    done = subprocess.run(
        command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert command.startswith("uv run ")
    assert (done.returncode, said in done.stderr) == (bool(said), True), done.stderr


def test_each_count_leads_to_a_list_of_that_length(page, published):
    seen = 0
    for start in ("index.html", "upgrade.html", "releases/lib-1.2.html"):
        visit(page, published, start)
        links = page.locator("main a[href*='#']:not(.s, [href='#grid'])")
        for text, address in links.evaluate_all("links => links.map(a => [a.textContent, a.href])"):
            if count := re.match(r"\d+\b(?!\.)", text):
                page.goto(address)
                expect(page.locator(f"[id='{urlsplit(address).fragment}'] li")).to_have_count(
                    int(count[0])
                )
                seen += 1
    assert seen > 12


def test_the_counts_of_a_suite_lead_to_its_cases(page, published):
    visit(page, published, "operators.html")
    keys = page.locator(".key a").evaluate_all("links => links.map(a => [a.textContent, a.href])")
    assert len(keys) > 5
    for text, address in keys:
        page.goto(address)
        expect(page.locator("output")).to_contain_text(f"{text.split()[-1]} test")
        chips = page.locator(f"tr:visible a[href*='{urlsplit(address).query}']")
        listed = 0
        for count, cases in chips.evaluate_all(
            "links => links.map(a => [parseInt(a.textContent), a.href])"
        ):
            page.goto(cases)
            expect(page.locator("tbody tr:visible")).to_have_count(count)
            listed += count
        assert listed == int(text.split()[-1])


def test_every_page_the_feed_and_the_terminal_name_the_same_breaks(page, published):
    broke = ["reads", "regressed", "Add"]
    page.goto((published.site / "upgrade.html").as_uri() + "?from=1.0&to=1.2")
    expect(page.locator("#broke li > a")).to_have_text(broke)
    visit(page, published, "releases/lib-1.2.html")
    expect(page.locator("[id^='broke-since-1.0'] li > a")).to_have_text(broke)
    titles = [
        each.text for each in ElementTree.parse(published.site / "feed.xml").iterfind("*/{*}title")
    ]
    assert {
        title.split()[0].rstrip(":") for title in titles if "broke between lib" in title
    } == set(broke)
    shown = re.findall(r"broke between lib 1.0 and 1.2.*\n  (.*)", published.matrix("show").stdout)
    assert shown == ["reads, regressed", "add_int (wrong result)"]


def test_every_stored_error_is_found_from_any_page(page, published):
    visit(page, published, "releases/lib-1.0.html")
    givers = {}
    titles = {"Hostile <b>": "<img src=x onerror=alert(1)>", "mended": "A bug that got fixed"}
    for cell in published.cells():
        if cell["verdict"] != "pass":
            title = titles.get(cell["repro"], cell["repro"])
            name = f"{cell['operator']} on lib" if cell["operator"] else title
            givers.setdefault(cell["summary"], set()).add(name)
    givers |= {
        "E   lib.errors.AssertionError: over 31 in /home/me/my work/reads.py": {"reads"},
        "see the second line": {"reads"},
        r"[12:01:59] C:\\b\\src\\shape.cc:907: a shape at 0x1f3a must be a constant": {
            "Reshape on lib"
        },
        "resh": {"Reshape on lib"},
    }
    for line, names in givers.items():
        page.get_by_label("Search").fill(line)
        expect(page.get_by_role("status")).to_contain_text("Found in")
        assert set(page.locator("#same a").all_inner_texts()) >= names, line
    page.get_by_label("Search").fill("AssertionError: newer is worse")
    expect(page.locator("#same a")).to_have_text(["regressed"])
    page.get_by_label("Search").fill("ValueError: nobody ever saw this one")
    expect(page.get_by_role("status")).to_contain_text("No run gave that")


@pytest.mark.parametrize(
    ("operator", "sentence"),
    [
        (
            "reshape",
            "Reshape works on lib 1.2 when its shape is a constant. Of its 2 tests, 1 works, 1 is refused. It worked already on 1.0, the oldest release tested.",
        ),
        ("conv", "Conv works on lib 1.2. Its only test works. It did not work on 1.0."),
        (
            "add",
            "Add partly works on lib 1.2. Of its 2 tests, 1 works, 1 gives a wrong result. It worked already on 1.0, the oldest release tested. Some tests that worked on 1.0 no longer do.",
        ),
        (
            "norm",
            "Norm partly works on lib 1.2. Its only test is wrong only in an optional output. It worked already on 1.0, the oldest release tested.",
        ),
        ("pool", "Pool does not work on lib 1.2. Its only test gives a wrong result."),
    ],
)
def test_an_operators_page_answers_in_a_sentence(page, published, operator, sentence):
    visit(page, published, f"operators/ops/{operator}*")
    expect(page.locator(".verdict")).to_have_text(sentence)


def test_a_pass_away_from_the_reported_system_is_not_shown_as_one(page, published):
    visit(page, published, "index.html")
    expect(page.locator("tbody tr", has_text="apple").locator("td a")).to_have_text(
        ["not tested there"] * 2
    )
    visit(page, published, "repros/apple.html")
    expect(page.locator(".lead")).to_have_text("reported on macOS 27, not tested there")
