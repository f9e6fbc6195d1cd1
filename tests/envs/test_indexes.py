"""Indexes are chosen and reached as uv would."""

import os
import ssl
import subprocess

import pytest
import trustme
from uv import find_uv_bin

from matrix.core import ecosystem
from matrix.envs.sources import Sources
from tests.support.index import BEHAVIOURS
from tests.support.project import refusal, story

pytestmark = pytest.mark.fakes("python")

NAMED = '[[index]]\nname = "own-ml"\nurl = "{url}"'
LOGIN = {"UV_INDEX_OWN_ML_USERNAME": "me", "UV_INDEX_OWN_ML_PASSWORD": "s3cr3t-word"}


@pytest.fixture
def private(project, index, other_index):
    """lib on an index of its own, and its dependency on the default one."""
    index.add("dep", "1.0", day=1)
    index.add("lib", "9.0", "squatter")
    for minor, letter in enumerate("pb"):
        other_index.add("lib", f"1.{minor}", BEHAVIOURS[letter], requires=["dep"])
    project.repro()
    return other_index


def versions(project):
    return [(each["version"], each["verdict"]) for each in project.answer()["releases"]]


@pytest.mark.parametrize(
    ("where", "text"),
    [
        ("UV_INDEX", "own={url}"),
        ("UV_EXTRA_INDEX_URL", "{url}"),
        ("uv.toml", 'exclude-newer = "2000-01-01"\nresolution = "lowest"\n' + NAMED),
        (
            "pyproject.toml",
            '[tool.uv]\nconstraint-dependencies = ["lib<1"]\n[tool.uv.pip]\nextra-index-url = ["{url}"]',
        ),
        ("../config/uv/uv.toml", NAMED),
    ],
)
def test_further_indexes_come_first_and_settings_that_choose_versions_stay_out(
    project, private, where, text
):
    if where.startswith("UV_"):
        project.env[where] = text.format(url=private.url)
    else:
        project.write(where, text.format(url=private.url))
    assert versions(project) == [("1.0", "pass"), ("1.1", "bug")]


@pytest.mark.parametrize("way", ["variables", "netrc", "uv auth"])
def test_credentials(project, private, tmp_path, way):
    private.login = "me:s3cr3t-word"
    project.write("uv.toml", NAMED.format(url=private.url))
    project.env["UV_CREDENTIALS_DIR"] = str(tmp_path / "credentials")
    assert "check your credentials" in refusal(project.bisect("--repro=bug", code=3))
    if way == "uv auth":
        login = [
            find_uv_bin(),
            "auth",
            "login",
            private.url,
            "-u",
            "me",
            "--password",
            "s3cr3t-word",
        ]
        subprocess.run(login, env=project.env, check=True, capture_output=True)
    netrc = project.write("netrc", "machine 127.0.0.1 login me password s3cr3t-word")
    project.env |= {"variables": LOGIN, "netrc": {"NETRC": str(netrc)}}.get(way, {})
    assert versions(project) == [("1.0", "pass"), ("1.1", "bug")]


@pytest.mark.parametrize("way", ["variable", "file"])
def test_a_proxy(project, index, way):
    index.history("lib", "pb")
    project.repro()
    proxy = index.url.removesuffix("/simple")
    project.env = {
        name: value for name, value in project.env.items() if "proxy" not in name.lower()
    }
    project.env["UV_DEFAULT_INDEX"] = "http://127.0.0.1:9/simple"  # where nothing listens
    if way == "file":
        project.write("uv.toml", f'http-proxy = "{proxy}"')
    else:
        project.env["HTTP_PROXY"] = proxy
    assert versions(project) == [("1.0", "pass"), ("1.1", "bug")]


def test_the_order_of_the_indexes_is_uvs(project, monkeypatch):
    at = "http://127.0.0.1:9/{}".format
    project.write(
        "uv.toml",
        f'extra-index-url = ["{at(1)}"]\n[[index]]\nurl = "{at(2)}"\n[pip]\nextra-index-url = ["{at(3)}"]',
    )
    project.write(
        "../config/uv/uv.toml",
        f'[[index]]\nurl = "{at(4)}"\n[[index]]\nurl = "{at(5)}"\ndefault = true',
    )
    env = project.env | {"UV_INDEX": f"a={at(6)} {at(7)}", "UV_EXTRA_INDEX_URL": at(8)}
    del env["UV_DEFAULT_INDEX"]
    monkeypatch.setattr(os, "environ", env)
    monkeypatch.chdir(project.folder)
    command = [
        find_uv_bin(),
        "pip",
        "compile",
        "-",
        "--emit-index-url",
        "--no-header",
        "--no-cache",
    ]
    default, *others = subprocess.run(
        command, env=env, input="", capture_output=True, text=True
    ).stdout.split()[1::2]
    assert [each.url for each in Sources().indexes] == [*others, default]


def test_a_yank_with_no_reason_is_a_yank(project, index):
    index.html = True
    for minor, letter in enumerate("pbb"):
        index.add("lib", f"1.{minor}", BEHAVIOURS[letter], yanked=minor == 1)
    project.repro()
    assert project.answer()["transitions"][0]["passed_over"] == {"1.1": "yanked"}


@pytest.fixture
def cpu_index(project, index, other_index):
    """A loopback proxy stands in for PyTorch's index: undated, with local versions, and with its
    own copies of other packages."""
    for minor, day in enumerate((10, 30)):
        index.add("torch", f"2.{minor}", requires=["dep", "cuda-kernels"], day=day)
        other_index.add("torch", f"2.{minor}+cpu", BEHAVIOURS["pb"[minor]], requires=["dep"])
    for major, day in enumerate((1, 100), start=1):
        index.add("dep", f"{major}.0", day=day)
    index.add("cuda-kernels", "1.0", day=1)
    other_index.add("dep", "2.0")
    other_index.html = True
    authority = trustme.CA()
    other_index.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(ecosystem.TORCH_INDEX_HOST).configure_cert(other_index.tls)
    project.env = {
        name: value for name, value in project.env.items() if "proxy" not in name.lower()
    }
    project.env["SSL_CERT_FILE"] = str(project.write("authority.pem", authority.cert_pem.bytes()))
    project.env["HTTPS_PROXY"] = other_index.url.removesuffix("/simple")
    project.repro(code="import torch\ntorch.check()", needs=["torch"])


def test_the_cpu_backend_swaps_the_build_and_keeps_the_dated_choices(project, cpu_index):
    answer = project.answer("--torch-backend=cpu")
    assert story(answer) == ["broke 2.0 2.1"]
    assert answer["releases"][0]["lock"] == {"dep": "1.0", "torch": "2.0+cpu"}


def test_a_cpu_build_can_be_pinned(project, cpu_index):
    assert "pass --torch-backend cpu" in refusal(
        project.matrix("run", "--pin=torch==2.0+cpu", code=2)
    )
    project.matrix("run", "--torch-backend=cpu", "--pin=torch==2.0+cpu", "--pin=torch==2.0")
    assert [cell["lock"] for cell in project.cells()] == [{"dep": "1.0", "torch": "2.0+cpu"}]
    flags = ["--torch-backend=cpu", "--package=dep", "--with=torch==2.1+cpu"]
    assert {r["lock"]["torch"] for r in project.answer(*flags, code=1)["releases"]} == {"2.1+cpu"}
