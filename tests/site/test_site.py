import csv
import functools
import gzip
import json
import os
import shutil
import threading
from dataclasses import replace
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from matrix.core.config import Config
from matrix.core.lock import Lock, Resolution
from matrix.core.observation import LIST_CASES, Observation, Raised
from matrix.core.repro import Repro
from matrix.core.store.store import Store
from matrix.core.versions import PLATFORM, PYTHON
from matrix.grid.reader import Reader
from matrix.site.render import render_site
from matrix.subjects.loader import restore
from tests.support.project import refusal

pytestmark = pytest.mark.xdist_group("site")

ATOM = "{http://www.w3.org/2005/Atom}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_every_link_is_relative_and_alive_and_nothing_comes_from_elsewhere(published):
    pages = {path.resolve(): Page(path) for path in published.site.rglob("*.html")}
    linked = set()
    for path, page in pages.items():
        for tag, attributes in page.tags:
            assert not any(name.startswith("on") for name in attributes)
            assert tag != "script" or "src" in attributes
            for address in map(urlsplit, filter(None, map(attributes.get, ("href", "src")))):
                if address.scheme:
                    assert (tag, address.scheme) == ("a", "https")
                    continue
                target = (path.parent / unquote(address.path)).resolve() if address.path else path
                assert target.is_file() and target.is_relative_to(published.site.resolve()), (
                    path,
                    address,
                )
                linked.add(target)
                if address.fragment:
                    assert any(each.get("id") == address.fragment for _, each in pages[target].tags)
    assert linked >= set(pages)


def test_the_same_results_render_the_same_bytes_and_clear_only_their_own_files(published, tmp_path):
    copy, out = tmp_path / "results", tmp_path / "out"
    shutil.copytree(published.results, copy)
    with published.start("matrix", "site", "--results", copy, "--out", out) as other_hash_seed:
        other_hash_seed.communicate()
    assert contents(out) == contents(published.site)
    (out / "CNAME").write_text("mine")
    published.matrix("site", "--results", tmp_path / "none", "--out", out)
    assert (out / "CNAME").exists() and not list(out.glob("repros/*"))
    assert "No results yet" in (out / "index.html").read_text()


def test_the_feed_badges_and_data_keep_text_as_text(published):
    feed = ElementTree.parse(published.site / "feed.xml")
    titles = {entry.findtext(f"{ATOM}title") for entry in feed.iter(f"{ATOM}entry")}
    assert "A bug that got fixed: fixed between lib 1.1 and 1.2" in titles
    assert "regressed: broke between lib 1.0 and 1.2" in titles  # 1.1 was not run
    badges = {ElementTree.parse(path).getroot()[0].text for path in published.site.glob("badges/*")}
    assert {"mended: fixed in lib 1.2", "Hostile <b>: fails on lib 1.2"} <= badges
    assert json.loads((published.site / "data/results.json").read_text()) == published.cells()
    with (published.site / "data/results.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert len(rows) == len(published.cells()) + 1
    assert not any(value.startswith(("=", "+", "-", "@")) for row in rows for value in row)


@pytest.fixture(params=["file", "sub-path"], scope="module")
def address(request, published):
    """The server outlives the page, which may still be fetching its icon when a test ends."""
    if request.param == "file":
        yield published.site.as_uri()
        return

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Handler, directory=os.fspath(published.folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/site/public"
        server.shutdown()


def rows(page):
    return page.locator("tbody tr:visible th > a")


def test_search_and_filters_live_in_the_url_and_a_cell_leads_to_its_detail(page, address):
    page.goto(f"{address}/index.html")
    page.get_by_label("Search").fill("got FIXED")
    page.reload()
    expect(page.locator("#same a")).to_have_text(["A bug that got fixed"])
    page.get_by_label("Search").fill("")
    page.get_by_label("Status").select_option("regressed")
    page.reload()
    expect(rows(page)).to_have_text(["pair", "reads", "regressed"])
    page.locator("tbody tr:visible").get_by_role("link", name="bug").last.press("Enter")
    expect(page.locator(":target")).to_contain_text("AssertionError: newer is worse")


def test_the_upgrade_view(page, address):
    page.goto(f"{address}/upgrade.html")
    page.get_by_label("From").select_option("1.0")
    expect(page.locator("#broke a")).to_have_text(["reads", "regressed", "Add"])
    expect(page.locator("#fixed a")).to_have_text(["A bug that got fixed", "encoder", "Conv"])
    expect(page.locator("#now-wrong a")).to_have_text(["Pool"])
    page.get_by_label("To", exact=False).last.select_option("1.1")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text(
        "From 1.0 to 1.1: 0 broke, 0 got fixed, 3 may have broken"
    )


def test_wrong_results_can_be_picked_out_of_the_operators(page, published):
    page.goto((published.site / "operators/ops.html").as_uri())
    page.get_by_label("Show").select_option("wrong-result")
    expect(rows(page)).to_have_text(["Add", "Pool"])


def test_tables_read_without_javascript(browser, published):
    plain = browser.new_page(java_script_enabled=False)
    plain.goto((published.site / "index.html").as_uri())
    assert "pair" in rows(plain).all_inner_texts()
    expect(plain.get_by_label("Search")).to_be_hidden()
    plain.close()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
@pytest.mark.slow
def test_every_kind_of_page_is_accessible_and_fits(page, published, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    kinds = ["index", "upgrade", "operators", "operators/ops", "operators/ops/add*", "repros/pair"]
    for kind in [*kinds, "runs/hostile*", "releases/lib-1.2", "stack", "data"]:
        page.goto(next(published.site.glob(f"{kind}.html")).as_uri())
        found = Axe().run(page, options={"preload": False}).response["violations"]
        assert [
            (v["id"], v["nodes"][0]["html"])
            for v in found
            if v["impact"] in {"serious", "critical"}
        ] == [], kind
        assert page.evaluate("document.documentElement.scrollWidth") <= width, kind


def test_data_that_cannot_be_written_is_an_error(published, tmp_path):
    (tmp_path / ".stackmatrix-files").touch()
    (tmp_path / "data" / "results.csv").mkdir(parents=True)
    assert "results.csv" in refusal(published.matrix("site", "--out", tmp_path, code=3))


@pytest.mark.slow
def test_a_thousand_cells_that_end_alike_add_little(tmp_path):
    sizes = []
    for releases in (8, 80):
        store = Store(tmp_path / f"results{releases}", pytest.fail)
        suite = Repro(
            name="s", text="", code="s", kind="suite", package="lib", dependencies=("lib",)
        )
        cases = {f"case{n}": f"Op{n // 50}" for n in range(200)}
        error = Raised(type="ValueError", message="a long message " * 50)
        runs = [Observation(arguments=(name,), exit_code=1, errors=(error,)) for name in cases]
        store.add_repro(suite)
        for pins in ({"lib": f"1.{n}"} for n in range(releases)):
            lock = Lock(packages=pins, python=PYTHON, platform=PLATFORM)
            request = replace(suite.request(), pins=pins)
            store.add_resolution(Resolution(request=request, pins=pins, lock=lock))
            listing = Observation(arguments=LIST_CASES, exit_code=0, cases=cases)
            store.add_observations("s", lock, pins, [listing, *runs])
        render_site(
            Reader(store, restore),
            Config(folder=tmp_path),
            out := tmp_path / f"site{releases}",
            pytest.fail,
        )
        pages = [*out.glob("runs/*"), *out.glob("operators/s/*"), out / "data/search.js"]
        sizes.append(sum(path.stat().st_size for path in pages))
    assert sizes[1] < 1.1 * sizes[0]


def test_a_large_site_warns_and_packs_its_data(published, tmp_path, monkeypatch):
    monkeypatch.setattr("matrix.site.render.LARGE", 1000)
    monkeypatch.setattr("matrix.site.data_files.MOST_PLAIN", 1000)
    said = []
    render_site(
        Reader(Store(published.results, pytest.fail), restore),
        Config(folder=tmp_path),
        tmp_path,
        said.append,
    )
    assert "only as .gz" in said[0] and "GitHub Pages allows 1 GB" in said[1]
    assert (
        json.loads(gzip.decompress((tmp_path / "data/results.json.gz").read_bytes()))
        == published.cells()
    )
    assert 'results.json"' not in (tmp_path / "data.html").read_text()


def test_a_failing_model_names_its_operators_and_links_to_their_pages(published, page):
    page.goto((published.site / "models.html").as_uri())
    failing, passing = page.locator("tbody td:first-of-type").all()
    expect(failing).to_contain_text("<Odd> unsupported")
    expect(passing).to_have_text("pass")
    failing.get_by_role("link", name="Conv", exact=True).click()
    expect(page.locator("h1")).to_contain_text("Conv")
