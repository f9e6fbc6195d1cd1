"""Run a repro with commits undone on the later wheel, or applied to the earlier. No build."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from matrix.builds.cherry_pick import CherryPick, ConflictError, cherry_pick, is_native, places
from matrix.builds.clone import Clone, Commit
from matrix.builds.commit_proof import CandidateCommit, Flip, TryResult, prove
from matrix.builds.evidence import flip_evidence
from matrix.builds.steps import same_change
from matrix.builds.suspects import reverted
from matrix.builds.transition_runner import TransitionRunner
from matrix.core.findings import NATIVE, Proof, Suspect
from matrix.core.lock import Resolution
from matrix.envs.overlay import Overlay, overlaid
from matrix.judge.denials import denials
from matrix.judge.trial import Trial
from matrix.search.line import Line

TRIES = 20


class CommitTries:
    def __init__(self, inside: TransitionRunner, clone: Clone, log: Sequence[Commit]) -> None:
        self._inside, self._clone, self._reverted = inside, clone, reverted(log)
        self._places = {commit.id: place for place, commit in enumerate(reversed(log))}
        transition, environments = inside.transition, inside.session.environments
        self._sides = {True: transition.new, False: transition.old}
        """By whether commits are undone there."""
        self._wheels = {
            undo: environments.python_files(side.resolution, transition.package)
            for undo, side in self._sides.items()
        }

    def find(
        self, suspects: Sequence[Suspect], budget: int | None
    ) -> tuple[Proof | str, tuple[Suspect, ...]]:
        """The proof, or why there is none; and the other suspects, each with how it fared."""
        paths = {each.commit: self._clone.paths(each.commit) for each in suspects}
        wheel = self._wheels[True] | self._wheels[False]
        python = {commit: frozenset(places(paths[commit], wheel)) for commit in paths}
        candidates = [
            CandidateCommit(commit, self._places[commit], files)
            for commit, files in python.items()
            if files and commit not in self._reverted
        ]
        flip, tried = prove(candidates, self._run, budget or TRIES)

        def status(commit: str) -> str:
            native = any(map(is_native, paths[commit]))
            if commit in tried:
                return tried[commit] + ("; its native part is untried" if native else "")
            if not python[commit]:
                return NATIVE if native else "untried: not in the wheel"
            return "untried: reverted later" if commit in self._reverted else "untried"

        others = (each for each in suspects if not flip or each.commit != flip.commit)
        left = len(candidates) - len(tried)
        more = f"--tries goes on to {left} more, and " if left else ""
        why = f"none is proven of the {len(tried)} tried; {more}--build tests native code"
        found = self._proof(flip) if flip else why
        return found, tuple(replace(each, status=status(each.commit)) for each in others)

    def _proof(self, flip: Flip) -> Proof:
        transition = self._inside.transition
        return Proof(
            sha=flip.commit,
            subject=self._clone.subject(flip.commit),
            evidence=flip_evidence(transition, flip),
            link=self._clone.link(transition.package, flip.commit),
        )

    def _run(self, commits: Sequence[str], undo: bool) -> Flip | TryResult:
        subject = self._clone.subject(commits[0])
        self._inside.session.progress.status(f"trying {commits[0][:10]} {subject}")
        try:
            way = cherry_pick(self._clone, commits, self._wheels[undo], undo=undo)
        except ConflictError:
            return TryResult.CONFLICT
        if not way.changed:  # the earlier wheel has it already, or the later one lacks it
            return TryResult.NO_EFFECT
        transition = self._inside.transition
        side, goal = self._sides[undo], self._sides[not undo].judgement

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            laid = [self._laid_over(side.resolution, getattr(way, name)) for name in wanted]
            return self._inside.trials(laid, list(wanted.values()))

        runs = math.ceil(3 * goal.runs / goal.alike) if goal.flaky else 1  # for a rare bug to show
        (first,) = test({"changed": runs})
        if first.judgement.state == side.judgement.state:
            return TryResult.NO_EFFECT
        if first.judgement.state != goal.state:
            if (run := first.judgement.observation) and denials(run):
                return TryResult.SANDBOXED
            return TryResult.CONFLICT if way.control else TryResult.OTHER
        line = Line(package=transition.package, names=CherryPick._fields[:: 1 if undo else -1])
        step, trials = same_change(
            transition, line, test, self._inside.session.job_runner.settings.most_runs
        )
        changed, control = (trials[name].judgement for name in CherryPick._fields)
        if not step:
            return TryResult.NO_EFFECT if changed.state == control.state else TryResult.CONFLICT
        return Flip(commits[0], changed, control, undone=undo, rewritten=bool(way.control))

    def _laid_over(self, release: Resolution, files: Overlay) -> Resolution:
        if not files or not release.lock:
            return release
        artifacts, package = self._inside.session.artifacts, self._inside.transition.package
        return replace(release, lock=overlaid(artifacts, release.lock, package, files))
