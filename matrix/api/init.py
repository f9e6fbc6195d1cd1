"""`matrix init`: set a repository up to test its project on a schedule, and publish the results."""

import importlib.metadata
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Unpack
from urllib.parse import urlsplit
from urllib.request import url2pathname

from matrix import __version__
from matrix.core import ecosystem
from matrix.core.release import Release, preferred
from matrix.core.utils.files import read_text, shipped
from matrix.core.utils.git import repository_top, run_git
from matrix.core.utils.redact import redact
from matrix.core.utils.toml_tables import parse_toml
from matrix.core.versions import LATEST, allows, applying, names_of
from matrix.engine.session import Options, Session
from matrix.errors import InputError
from matrix.search.candidates import series
from matrix.subjects.project.projects import Projects, split_paths

_REUSABLE = ".github/workflows/grid.yml"
_ON_GITHUB = re.compile(r"git\+https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?@([\w./-]+)")
_OLDER_RELEASES = 4
_RECENT = 2 * 365 * 24 * 60 * 60
"""How far back, in seconds, an axis goes where the project declares no lower bound."""
_WORKFLOW = """\
# Tests this project on its dependencies' releases, and publishes the results to GitHub Pages.
# The releases are under [tool.stackmatrix] in pyproject.toml.
name: stackmatrix

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

jobs:
  grid:
    uses: {uses}
    with:
      install: {install}
      python: "{python}"
    permissions:
      contents: write
      pages: write
      id-token: write
"""


def init(
    requirements: Sequence[str] = (), install: str = "", **options: Unpack[Options]
) -> list[str]:
    """Write the config and the workflow where they are missing. Return the lines to print."""
    paths, extra = split_paths(requirements)
    if (repository_top(Path.cwd()) or Path.cwd().resolve()) != Path.cwd().resolve():
        raise InputError(
            "GitHub runs workflows from a repository's top; run this there, with --with PATH"
        )
    install = install or own_source()
    with Session(options) as session:
        projects = Projects(session, paths or ["."])
        python = projects.python
        given = [*projects.labels, *map(str, extra)]
        said = [_add_config(session, projects, given), *_add_workflow(install, python)]
    if os.path.exists(install) or "file:" in install:
        said.append(
            f"warning: the workflow installs stackmatrix from {install}, which GitHub cannot "
            "reach; set `install:` to its git URL"
        )
    return [
        *said,
        "Try it with: matrix run && matrix site",
        "On GitHub, set the repository's Pages source to GitHub Actions.",
    ]


def own_source() -> str:
    """Return the argument with which pip installs this very copy of stackmatrix."""
    try:
        recorded = importlib.metadata.distribution("stackmatrix").read_text("direct_url.json")
    except importlib.metadata.PackageNotFoundError:
        raise InputError("cannot tell where stackmatrix came from; name it with --from") from None
    if not recorded:
        return f"stackmatrix=={__version__}"
    origin = json.loads(recorded)
    url, commit = origin["url"], origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and not commit:
        path = url2pathname(urlsplit(url).path)
        is_clone = Path(path, ".git").exists()
        url = run_git("-C", path, "remote", "get-url", "origin").stdout.strip() if is_clone else ""
        url = re.sub(r"^(?:ssh://)?git@([\w.-]+)[:/]", r"https://\1/", url)
        if not url.startswith("https://"):
            return path
        commit = run_git("-C", path, "rev-parse", "HEAD").stdout.strip()
    url = redact(url).replace("***@", "")
    return f"git+{url}@{commit}" if commit else url


def _add_config(session: Session, projects: Projects, given: Sequence[str]) -> str:
    """Append to pyproject.toml the tables that it lacks."""
    path, index, python = Path("pyproject.toml"), session.environments.index, projects.python
    text = read_text(path) if path.exists() else ""
    present = parse_toml(text, str(path)).get("tool", {}).get("stackmatrix", {})
    lines = []
    if "project" not in present:
        tests = json.dumps(projects.default_tests)
        lines += [
            "",
            "[tool.stackmatrix.project]",
            f"with = {json.dumps(given)}",
            f"tests = {tests}",
        ]
        lines.append("publish = true  # the site shows the names and errors of failing tests")
    if "axes" not in present:
        direct = applying(projects.direct, python)
        lines += [
            "",
            "[tool.stackmatrix.axes]  # one is pinned at a time; the rest are of its date",
        ]
        for name in dict.fromkeys(names_of(direct)):
            if versions := _axis(name, direct, index.releases(name, python)):
                lines.append(f"{name} = {json.dumps(versions)}")
    if not lines:
        return f"kept {path}, which is set up"
    added = "\n" * (not text.endswith("\n")) + "\n".join(lines) + "\n"
    parse_toml(text + added, f"{path} with tables added to its inline [tool.stackmatrix]")
    crlf = path.exists() and b"\r\n" in path.read_bytes()
    with path.open("a", encoding="utf-8", newline="\r\n" if crlf else "\n") as file:
        file.write(added)
    return "\n".join([f"added to {path}:", *(f"  {line}" for line in lines if line)])


def _axis(package: str, requirements: Sequence[str], releases: Sequence[Release]) -> list[str]:
    """Choose a dependency's lowest allowed release, a few evenly spaced ones, and its newest."""
    usable = preferred(releases)
    allowed = [each for each in usable if allows(requirements, package, each.version)]
    if not allowed:
        return []
    if allows(requirements, package, "0"):  # There is no lower bound.
        recent = [each for each in allowed if (each.uploaded or 0) > time.time() - _RECENT]
        allowed = recent or allowed
    *older, newest = [allowed[0], *(list(group)[-1] for _, group in groupby(allowed, series))]
    older = list(dict.fromkeys(each for each in older if each != newest))
    count = min(len(older), 2 if package in ecosystem.HEAVY else _OLDER_RELEASES)
    chosen = [older[n * len(older) // count].version for n in range(count)]
    return [*chosen, LATEST if allows(requirements, package, "9999") else newest.version]


def _add_workflow(install: str, python: str) -> Iterator[str]:
    """Write the workflow. The one that it calls is copied too, unless GitHub can fetch it."""
    folder, on_github = Path(".github/workflows"), _ON_GITHUB.fullmatch(install)
    copy = folder / "stackmatrix-grid.yml"
    uses = f"{on_github[1]}/{_REUSABLE}@{on_github[2]}" if on_github else f"./{copy}"
    own = _WORKFLOW.format(uses=uses, install=json.dumps(install), python=python)
    files = {folder / "stackmatrix.yml": own}
    files |= {} if on_github else {copy: read_text(shipped(_REUSABLE))}
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        if os.path.lexists(path):
            yield f"kept {path}, which exists"
        else:
            path.write_text(text, encoding="utf-8")
            yield f"wrote {path}"
