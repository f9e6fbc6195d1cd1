"""Why a commit is named, in one sentence."""

from matrix.builds.commit_proof import Flip
from matrix.judge.verdict import Judgement
from matrix.search.answer import Transition


def flip_evidence(transition: Transition, flip: Flip) -> str:
    how = f"undone on {transition.after}" if flip.undone else f"applied to {transition.before}"
    then = f"with those lines as the commit {'left' if flip.undone else 'found'} them, it"
    control = (
        f"{then if flip.rewritten else 'the release itself'} {_does(transition, flip.control)}"
    )
    others = ", ".join(commit[:10] for commit in flip.others)
    shared = (
        f"; so it is with the {'earlier' if flip.undone else 'later'} {others}" if others else ""
    )
    return f"with its Python {how}, the repro {_does(transition, flip.changed)}; {control}{shared}"


def build_evidence(
    transition: Transition, commit: Judgement, parent: Judgement, *, lacking: bool
) -> str:
    where = (
        f"; {transition.before} has this commit, and {transition.after} lacks it" if lacking else ""
    )
    own, before = (_does(transition, each) for each in (commit, parent))
    return f"built from source, it {own}, and its parent {before}{where}"


def _does(transition: Transition, judgement: Judgement) -> str:
    if transition.ratio:
        old = judgement.verdict == transition.old.judgement.verdict
        side = transition.before if old else transition.after
        return f"measures like {side} in {judgement.runs} runs"
    verb = "passes" if judgement.verdict == "pass" else "shows the bug in"
    return f"{verb} {judgement.alike} of {judgement.runs} runs"
