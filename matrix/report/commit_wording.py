"""Why a commit is named, in one sentence."""

from matrix.judge.verdict import Judgement
from matrix.search.answer import Transition
from matrix.search.flips import Flip


def flip_evidence(transition: Transition, flip: Flip) -> str:
    how = f"undone on {transition.after}" if flip.undone else f"applied to {transition.before}"
    then = f"with those lines as the commit {'left' if flip.undone else 'found'} them, it"
    control = f"{then if flip.rewritten else 'the release itself'} {_does(flip.control)}"
    others = ", ".join(commit[:10] for commit in flip.others)
    shared = (
        f"; so it is with the {'earlier' if flip.undone else 'later'} {others}" if others else ""
    )
    return f"with its Python {how}, the repro {_does(flip.changed)}; {control}{shared}"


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
