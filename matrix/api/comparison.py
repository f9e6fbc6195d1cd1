"""`matrix compare`: find what broke between two builds of a package."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from rich.text import Text

from matrix.builds.clone import Clone
from matrix.builds.narrowing import Narrowing
from matrix.compare.builds import Pair, find_build
from matrix.compare.comparison import SOURCES, compare_builds
from matrix.compare.confirmation import Finding
from matrix.core import findings
from matrix.core.config import positive
from matrix.core.utils.files import unused_name, write_atomically
from matrix.core.versions import package_name
from matrix.engine.session import Options, Session, StrPath, texts
from matrix.errors import InputError, suggest
from matrix.render.comparison import comparison_document, comparison_json, headline, issue_text
from matrix.render.document import as_markdown, as_text


class Comparison:
    """What broke between two builds. `str()` gives what the command prints."""

    def __init__(self, found: findings.Comparison, scripts: Sequence[Path]) -> None:
        self._found, self._paths = found, list(map(str, scripts))
        self.headline: str = headline(found)
        self.cases: int = sum(found.cases.values())
        self.fixed: tuple[str, ...] = found.fixed
        self.regressions: tuple[findings.Regression, ...] = found.regressions
        self.scripts: tuple[Path, ...] = tuple(scripts)
        """The script of each regression. Its issue's text is beside it, and ends in `.md`."""

    def json(self) -> str:
        return comparison_json(self._found, self._paths)

    def markdown(self) -> str:
        return as_markdown(comparison_document(self._found, [path.name for path in self.scripts]))

    def __rich__(self) -> Text:
        return as_text(comparison_document(self._found, self._paths))

    def __str__(self) -> str:
        return self.__rich__().plain


def compare(
    package: str,
    old: StrPath,
    new: StrPath,
    *,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    git: StrPath | None = None,
    refs: Sequence[str] = (),
    tries: int | None = None,
    build: bool = False,
    build_command: str | None = None,
    out: StrPath | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Run many cases on two builds, and write a script for each regression into `out`."""
    package = package_name(package, "PACKAGE")
    for name in (name for name in texts(skip) if name not in SOURCES):
        raise InputError(f"--skip: there is no source {name}; {suggest(name, SOURCES)}")
    if out and os.path.exists(out) and not os.path.isdir(out):
        raise InputError(f"--out: {out} is a file; name a folder")
    if not git and (refs or tries or build or build_command):
        raise InputError("--ref, --tries and --build need --git PATH, a clone of the repository")
    narrowing = Narrowing(
        git=Path(git) if git else None,
        refs=texts(refs),
        tries=positive(tries, "--tries"),
        build=build,
        build_command=build_command,
    )
    with Session(options) as session:
        if narrowing.git:  # A wrong path or ref is reported before an hour of runs.
            Clone(narrowing.git)
            narrowing.commits()
            session.job_runner.settings.require_sandbox()
        builds = [find_build(session, package, os.fspath(each), narrowing) for each in (old, new)]
        told = dict(text.rpartition("=")[::2] for text in narrowing.refs)
        for given, each in zip((old, new), builds, strict=True):
            if ref := each.commit or told.get(os.fspath(given)):
                narrowing = replace(narrowing, refs=(*narrowing.refs, f"{each.label}={ref}"))
        pair = Pair(session, package, *builds)
        comparison, found = compare_builds(pair, texts(only), texts(skip), narrowing)
        session.store.add_comparison(comparison)
        name = _file_name(f"{package} {comparison.old} {comparison.new}")
        folder = Path(out or session.store.folder.parent / "compare" / name)
        return Comparison(comparison, [_write(folder, comparison, each) for each in found])


def _write(folder: Path, comparison: findings.Comparison, finding: Finding) -> Path:
    """Write a regression's script and its issue's text, and overwrite nothing that differs."""
    regression, side_files = finding.regression, finding.script.files.beside
    name = _file_name(regression.title.replace(".", " "))[:60].strip("_")
    path = (folder / name if side_files else folder) / f"{name}.py"
    path = unused_name(path, regression.script)
    write_atomically(path, regression.script.encode())
    text = issue_text(comparison, regression)
    write_atomically(unused_name(path.with_suffix(".md"), text), text.encode())
    for side_name, file in side_files.items():
        if not (path.parent / side_name).exists():
            write_atomically(path.parent / side_name, file.read_bytes())
    return path


def _file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "_", text.lower()).strip("_")
