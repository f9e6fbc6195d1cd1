"""Find the commit behind a transition without building anything.

Each suspect's Python changes are reverted on the later wheel and applied to the earlier one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from matrix.builds.cherry_pick import ConflictError, cherry_pick, is_native, wheel_paths
from matrix.builds.clone import Clone, Commit
from matrix.builds.commit_proof import CandidateCommit, Flip, TryResult, prove
from matrix.builds.evidence import flip_evidence
from matrix.builds.steps import find_same_change
from matrix.builds.suspects import reverted
from matrix.builds.transition_runner import TransitionRunner
from matrix.core.findings import NATIVE, Proof, Suspect
from matrix.core.lock import Resolution
from matrix.envs.overlay import Overlay, overlaid
from matrix.judge.denials import denials
from matrix.judge.trial import Trial
from matrix.search.line import Line

TRIES = 20
"""The number of commits to try, unless `--tries` says otherwise."""


class CommitTries:
    def __init__(
        self, transition_runner: TransitionRunner, clone: Clone, log: Sequence[Commit]
    ) -> None:
        self._runner, self._clone, self._reverted = transition_runner, clone, reverted(log)
        self._positions = {commit.id: position for position, commit in enumerate(reversed(log))}
        transition = transition_runner.transition
        environments = transition_runner.session.environments
        self._sides = {True: transition.new, False: transition.old}
        """The release to edit, by `undo`: the later one to revert on, the earlier to apply to."""
        self._wheels = {
            undo: environments.python_files(side.resolution, transition.package)
            for undo, side in self._sides.items()
        }

    def find(
        self, suspects: Sequence[Suspect], budget: int | None
    ) -> tuple[Proof | str, tuple[Suspect, ...]]:
        """Try the suspects, likeliest first.

        Return the proof or why there is none, and the other suspects with the result of each.
        """
        paths = {suspect.commit: self._clone.paths(suspect.commit) for suspect in suspects}
        wheel = self._wheels[True] | self._wheels[False]
        python_files = {commit: frozenset(wheel_paths(paths[commit], wheel)) for commit in paths}
        candidates = [
            CandidateCommit(commit, self._positions[commit], files)
            for commit, files in python_files.items()
            if files and commit not in self._reverted
        ]
        flip, tried = prove(candidates, self._run, budget or TRIES)

        def status(commit: str) -> str:
            native = any(map(is_native, paths[commit]))
            if commit in tried:
                return tried[commit] + ("; its native part is untried" if native else "")
            if not python_files[commit]:
                return NATIVE if native else "untried: not in the wheel"
            return "untried: reverted later" if commit in self._reverted else "untried"

        others = (suspect for suspect in suspects if not flip or suspect.commit != flip.commit)
        untried = len(candidates) - len(tried)
        more = f"--tries goes on to {untried} more, and " if untried else ""
        why = f"none is proven of the {len(tried)} tried; {more}--build tests native code"
        proof_or_reason = self._proof(flip) if flip else why
        return proof_or_reason, tuple(
            replace(suspect, status=status(suspect.commit)) for suspect in others
        )

    def _proof(self, flip: Flip) -> Proof:
        transition = self._runner.transition
        return Proof(
            sha=flip.commit,
            subject=self._clone.subject(flip.commit),
            evidence=flip_evidence(transition, flip),
            link=self._clone.link(transition.package, flip.commit),
        )

    def _run(self, commits: Sequence[str], undo: bool) -> Flip | TryResult:
        """Revert or apply commits, and test whether one release then behaves like the other."""
        subject = self._clone.subject(commits[0])
        self._runner.session.progress.status(f"trying {commits[0][:10]} {subject}")
        try:
            overlays = cherry_pick(self._clone, commits, self._wheels[undo], undo=undo)
        except ConflictError:
            return TryResult.CONFLICT
        if not overlays.changed:  # The earlier wheel has the change, or the later one lacks it.
            return TryResult.NO_EFFECT
        transition = self._runner.transition
        side, goal = self._sides[undo], self._sides[not undo].judgement

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            patched = [
                self._with_overlay(side.resolution, getattr(overlays, name)) for name in wanted
            ]
            return self._runner.trials(patched, list(wanted.values()))

        # A flaky bug gets enough runs to show about three times.
        runs = math.ceil(3 * goal.runs / goal.alike) if goal.flaky else 1
        (first,) = test({"changed": runs})
        if first.judgement.state == side.judgement.state:
            return TryResult.NO_EFFECT
        if first.judgement.state != goal.state:
            if (run := first.judgement.observation) and denials(run):
                return TryResult.SANDBOXED
            return TryResult.CONFLICT if overlays.control else TryResult.OTHER
        # The build that should behave like the earlier release comes first.
        names = ("changed", "control") if undo else ("control", "changed")
        line = Line(package=transition.package, names=names)
        step, trials = find_same_change(
            transition, line, test, self._runner.session.job_runner.settings.most_runs
        )
        changed, control = trials["changed"].judgement, trials["control"].judgement
        if not step:
            return TryResult.NO_EFFECT if changed.state == control.state else TryResult.CONFLICT
        return Flip(commits[0], changed, control, undone=undo, rewritten=bool(overlays.control))

    def _with_overlay(self, release: Resolution, files: Overlay) -> Resolution:
        """Return the release's resolution with these files replacing those of its wheel."""
        if not files or not release.lock:
            return release
        artifacts, package = self._runner.session.artifacts, self._runner.transition.package
        return replace(release, lock=overlaid(artifacts, release.lock, package, files))
