"""Write the sentence that explains why a commit is blamed."""

from matrix.builds.commit_proof import Flip
from matrix.judge.verdict import Judgement
from matrix.search.answer import Transition


def flip_evidence(transition: Transition, flip: Flip) -> str:
    """Describe the runs with and without a reverted or cherry-picked commit."""
    how = f"undone on {transition.after}" if flip.undone else f"applied to {transition.before}"
    then = f"with those lines as the commit {'left' if flip.undone else 'found'} them, it"
    control = (
        f"{then if flip.rewritten else 'the release itself'} {_behaviour(transition, flip.control)}"
    )
    others = ", ".join(commit[:10] for commit in flip.others)
    shared = (
        f"; so it is with the {'earlier' if flip.undone else 'later'} {others}" if others else ""
    )
    changed = _behaviour(transition, flip.changed)
    return f"with its Python {how}, the repro {changed}; {control}{shared}"


def build_evidence(
    transition: Transition, commit: Judgement, parent: Judgement, *, lacking: bool
) -> str:
    """Describe the runs of the builds of a commit and its parent.

    `lacking` says that only the earlier release has the commit.
    """
    where = (
        f"; {transition.before} has this commit, and {transition.after} lacks it" if lacking else ""
    )
    commit_result, parent_result = (_behaviour(transition, each) for each in (commit, parent))
    return f"built from source, it {commit_result}, and its parent {parent_result}{where}"


def _behaviour(transition: Transition, judgement: Judgement) -> str:
    """Describe a result as a verb phrase, such as "passes 3 of 3 runs"."""
    if transition.ratio:
        old = judgement.verdict == transition.old.judgement.verdict
        side = transition.before if old else transition.after
        return f"measures like {side} in {judgement.runs} runs"
    verb = "passes" if judgement.verdict == "pass" else "shows the bug in"
    return f"{verb} {judgement.alike} of {judgement.runs} runs"
