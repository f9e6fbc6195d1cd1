"""Nothing of the user's is published, stored or overwritten by accident."""

import base64
import json

import pytest

from tests.support.project import refusal
from tests.support.repository import git

pytestmark = pytest.mark.fakes("uv", "python")

TOKEN, KEY = "s3cr3t-t0ken-value", "an-api-key-0123456"
READS = "import lib\nfor name in 'hf_token.txt', 'config.json', 'tracked.txt', 'listed.txt':\n    print(open(name).read())"


def everything_in(*folders):
    text = "".join(
        p.read_text(errors="replace") for f in folders for p in f.rglob("*") if p.is_file()
    )
    records = (json.loads(p.read_text())["record"] for f in folders for p in f.glob("files/*/*"))
    return text + str([base64.b64decode(each) for r in records for each in r["contents"].values()])


def with_side_files(project):
    project.repro(code=READS, header='public = ["listed.txt"]')
    files = {
        "hf_token.txt": TOKEN,
        "config.json": json.dumps({"api_key": KEY}),
        "tracked.txt": "1",
        "listed.txt": "2",
    }
    for name, text in files.items():
        project.write(f"repros/{name}", text)
    git(project.folder, "init")
    git(project.folder, "add", "repros/tracked.txt")
    project.matrix("run")
    return project.folder / "site/public"


def offered(site):
    return sorted(path.name for path in site.glob("source/bug/*"))


def test_only_tracked_and_listed_files_are_stored_and_published(one_release):
    site = with_side_files(one_release)
    one_release.matrix("site")
    assert offered(site) == ["bug.py", "listed.txt", "tracked.txt"]
    assert (
        "config.json, hf_token.txt, which are not published"
        in (site / "repros/bug.html").read_text()
    )
    everything = everything_in(site, one_release.results)
    assert TOKEN not in everything and KEY not in everything
    assert ".matrix" not in git(one_release.folder, "status", "--porcelain")

    git(one_release.folder, "rm", "--cached", "repros/tracked.txt")
    one_release.matrix("site")
    assert offered(site) == ["bug.py", "listed.txt"]


def test_the_side_files_in_a_store_of_format_2_do_not_spread(one_release, tmp_path):
    site = with_side_files(one_release)
    (record,) = one_release.results.glob("files/*/*.json")
    contents = {"hf_token.txt": base64.b64encode(TOKEN.encode()).decode()}
    record.write_text(json.dumps({"format": 2, "written": 1, "record": {"contents": contents}}))
    (one_release.folder / "repros/bug.py").unlink()
    one_release.matrix("site")
    one_release.matrix("merge", one_release.results, "--results", tmp_path / "merged")
    assert offered(site) == ["bug.py"]
    assert TOKEN not in everything_in(site, tmp_path / "merged")


def test_the_site_overwrites_no_file_of_the_users(one_release):
    one_release.repro()
    one_release.matrix("run")
    mine = one_release.write("docs/index.html", "mine")
    assert "would overwrite it" in refusal(one_release.matrix("site", "--out=docs", code=2))
    assert mine.read_text() == "mine"


def test_shrink_overwrites_no_file_that_was_not_named(demo):
    project = demo("import demo\nx = 1\ndemo.f()")
    mine = project.write("small.py", "mine")
    said = project.matrix("shrink", "--repro=bug", "--pin=demo==3.0", "--good=2.0").stdout
    assert said.startswith("wrote small_2.py") and mine.read_text() == "mine"
