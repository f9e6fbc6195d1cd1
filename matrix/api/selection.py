"""Select a command's repros, the user's or the shipped ones, by name, tag and package."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from rich.text import Text

from matrix.core.config import Config, shipped_config
from matrix.core.versions import package_name
from matrix.engine.session import Options, Session
from matrix.engine.subject import Subject
from matrix.errors import InputError, suggest
from matrix.render.terminal import repro_lines
from matrix.subjects.loader import Loader
from matrix.subjects.project.project import is_path
from matrix.subjects.project.projects import Projects
from matrix.subjects.script import loading as script


def plain_loader(session: Session, **overrides: Any) -> Loader:
    """Return a loader for `repros/` with no project, unless `overrides` says otherwise."""
    defaults: dict[str, Any] = {"projects": Projects(session, ()), "folder": session.config.repros}
    return Loader(session=session, **(defaults | overrides))


def configured_project(session: Session) -> tuple[list[str], str]:
    """Return the `--with` and `--repro` that `[tool.stackmatrix.project]` stands for."""
    config = session.config
    assert config.project
    given = config.project.requirements
    requirements = [os.path.join(config.folder, x) if is_path(x) else x for x in given]
    return requirements, config.project.tests and os.path.relpath(
        config.folder / config.project.tests
    )


def choose(
    loader: Loader,
    names: Sequence[str],
    shipped: bool,
    tags: Sequence[str],
    without: Sequence[str],
) -> tuple[Config, list[Subject], frozenset[str]]:
    """Return the config to run under, the chosen subjects, and the packages to leave out.

    A user who filters by tag or package, but has no repros, gets the shipped ones.
    """
    config = loader.session.config
    if shipped or ((tags or without) and not names and not script.scripts_in(config.repros)):
        config = shipped_config(config)
    subjects = replace(loader, folder=config.repros).load_all(names)
    known = sorted({tag for subject in subjects for tag in subject.repro.tags})
    for tag in tags:
        if tag not in known:
            hint = suggest(tag, known, "see `matrix repros`")
            raise InputError(f"--tag: no repro has {tag}; {hint}")
    left_out = frozenset(package_name(name, "--without") for name in without)
    subjects = [
        subject
        for subject in subjects
        if left_out.isdisjoint([subject.repro.package, *subject.repro.packages])
        and (not tags or set(tags).intersection(subject.repro.tags))
    ]
    if not subjects:
        raise InputError(
            f"each of those repros needs {' or '.join(sorted(left_out))}; choose others"
        )
    return config, subjects, left_out


def repros_text(
    shipped: bool, tags: Sequence[str] = (), without: Sequence[str] = (), **options: Unpack[Options]
) -> Text:
    """Return the listing that `matrix repros` prints."""
    with Session(options) as session:
        shipped = shipped or not script.scripts_in(session.config.repros)
        config, subjects, left_out = choose(plain_loader(session), (), shipped, tags, without)
        paths = (*script.scripts_in(config.repros), *script.scripts_in(config.repros / "suites"))
        suites = [each.repro for each in map(script.read_script, () if tags else paths)]
    suites = [
        each for each in suites if each.kind == "suite" and left_out.isdisjoint(each.packages)
    ]
    return Text("\n").join(repro_lines([subject.repro for subject in subjects], suites))
