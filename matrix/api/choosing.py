"""Which repros a command is about: the user's or the shipped ones, by name, tag and package."""

from collections.abc import Sequence
from typing import Unpack

from rich.text import Text

from matrix.api.opening import Opener
from matrix.api.session import Options, Session
from matrix.errors import InputError, suggest
from matrix.intake import script
from matrix.intake.config import Config, shipped_config
from matrix.model.repro import Runnable
from matrix.model.versions import package_name
from matrix.report.terminal import repro_lines


def choose(
    session: Session,
    opener: Opener,
    names: Sequence[str],
    shipped: bool,
    tags: Sequence[str],
    without: Sequence[str],
) -> tuple[Config, list[Runnable], frozenset[str]]:
    """With the config that they run under, and the packages to leave out.
    Whoever has no repros, and chooses among some, means the shipped ones."""
    config = session.config
    if shipped or ((tags or without) and not names and not script.scripts_in(config.repros)):
        config = shipped_config(config)
    found = script.load_all(names, config.repros, opener.open_all)
    opener.refuse_unused_flags()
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
        _, found, _ = choose(session, Opener(session), (), shipped, tags, without)
    return Text("\n").join(repro_lines([each.repro for each in found]))
