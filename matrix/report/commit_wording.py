"""Why a commit is named, in one sentence."""

from matrix.judge.verdict import Judgement
from matrix.search.answer import Transition


def flip_evidence(transition: Transition, changed: Judgement, *, undone: bool) -> str:
    how = f"undone on {transition.after}" if undone else f"applied to {transition.before}"
    plain = (transition.new if undone else transition.old).judgement
    return f"with its Python {how}, the repro {_does(changed)}; the release itself {_does(plain)}"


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
