"""Which repros a command is about: the user's or the shipped ones, by name, tag and package."""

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
from matrix.subjects.project.projects import Projects
from matrix.subjects.script import loading as script


def plain_loader(session: Session, **said: Any) -> Loader:
    """Return a loader for a command that takes no project, unless `said` has one."""
    defaults: dict[str, Any] = {"projects": Projects(session, ()), "folder": session.config.repros}
    return Loader(session=session, **(defaults | said))


def choose(
    loader: Loader,
    names: Sequence[str],
    shipped: bool,
    tags: Sequence[str],
    without: Sequence[str],
) -> tuple[Config, list[Subject], frozenset[str]]:
    """Return the config to run under, the chosen subjects, and the packages to leave out.

    Whoever has no repros and chooses among some means the shipped ones.
    """
    config = loader.session.config
    if shipped or ((tags or without) and not names and not script.scripts_in(config.repros)):
        config = shipped_config(config)
    found = replace(loader, folder=config.repros).load_all(names)
    known = sorted({tag for each in found for tag in each.repro.tags})
    for tag in [tag for tag in tags if tag not in known]:
        raise InputError(f"--tag: no repro has {tag}; {suggest(tag, known, 'see `matrix repros`')}")
    left_out = frozenset(package_name(name, "--without") for name in without)
    found = [
        each
        for each in found
        if left_out.isdisjoint([each.repro.package, *each.repro.packages])
        and (not tags or set(tags).intersection(each.repro.tags))
    ]
    if not found:
        raise InputError(
            f"each of those repros needs {' or '.join(sorted(left_out))}; choose others"
        )
    return config, found, left_out


def repros_text(
    shipped: bool, tags: Sequence[str] = (), without: Sequence[str] = (), **options: Unpack[Options]
) -> Text:
    with Session(options) as session:
        shipped = shipped or not script.scripts_in(session.config.repros)
        _, found, _ = choose(plain_loader(session), (), shipped, tags, without)
    return Text("\n").join(repro_lines([each.repro for each in found]))
