"""Why a commit is named, in one sentence."""

from typing import NamedTuple

from matrix.judge.verdict import Judgement
from matrix.search.answer import Transition


class Flip(NamedTuple):
    changed: Judgement
    control: Judgement
    undone: bool
    rewritten: bool
    """The control is not the release itself, but has the commit's lines as they were then."""


def flip_evidence(transition: Transition, flip: Flip) -> str:
    how = f"undone on {transition.after}" if flip.undone else f"applied to {transition.before}"
    then = f"with those lines as the commit {'left' if flip.undone else 'found'} them, it"
    control = then if flip.rewritten else "the release itself"
    return (
        f"with its Python {how}, the repro {_does(flip.changed)}; {control} {_does(flip.control)}"
    )


def build_evidence(
    transition: Transition, commit: Judgement, parent: Judgement, *, lacking: bool
) -> str:
    where = (
        f"; {transition.before} has this commit, and {transition.after} lacks it" if lacking else ""
    )
    return f"built from source, it {_does(commit)}, and its parent {_does(parent)}{where}"


def _does(judgement: Judgement) -> str:
    verb = "passes" if judgement.verdict == "pass" else "shows the bug in"
    return f"{verb} {judgement.alike} of {judgement.runs} runs"
