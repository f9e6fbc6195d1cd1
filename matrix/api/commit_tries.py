"""Run a repro with commits undone on the later wheel, or applied to the earlier. No build."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from matrix.api.inside import Inside
from matrix.envs.overlay import Overlay, overlaid
from matrix.intake.changes import Carried, ConflictError, carried, is_native, places
from matrix.intake.clone import Clone, Commit
from matrix.judge.trial import Trial
from matrix.model.commit import Proof
from matrix.model.lock import Resolution
from matrix.report.commit_wording import flip_evidence
from matrix.search.flips import Candidate, Ending, Flip, prove
from matrix.search.line import Line
from matrix.search.suspects import NATIVE, Suspect, reverted
from matrix.search.within import same_change

TRIES = 20


class CommitTries:
    def __init__(self, inside: Inside, clone: Clone, log: Sequence[Commit]) -> None:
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
        wheel, candidates, statuses, native = (
            self._wheels[True] | self._wheels[False],
            [],
            {},
            set(),
        )
        for commit in (each.commit for each in suspects):
            paths = self._clone.paths(commit)
            native.update([commit] if any(map(is_native, paths)) else [])
            if not (files := frozenset(places(paths, wheel))):
                statuses[commit] = NATIVE if commit in native else "untried: not in the wheel"
            elif commit in self._reverted:
                statuses[commit] = "untried: reverted later"
            else:
                candidates.append(Candidate(commit, self._places[commit], files))
        flip, tried = prove(candidates, self._run, budget or TRIES)
        statuses |= {
            c: s + ("; its native part is untried" if c in native else "") for c, s in tried.items()
        }
        others = tuple(
            replace(each, status=statuses.get(each.commit, each.status))
            for each in suspects
            if not flip or each.commit != flip.commit
        )
        if flip:
            transition, sha = self._inside.transition, flip.commit
            link, evidence = (
                self._clone.link(transition.package, sha),
                flip_evidence(transition, flip),
            )
            return Proof(
                sha=sha, subject=self._clone.subject(sha), evidence=evidence, link=link
            ), others
        left = len(candidates) - len(tried)
        more = f"--tries goes on to {left} more, and " if left else ""
        return f"none is proven of the {len(tried)} tried; {more}--build tests native code", others

    def _run(self, commits: Sequence[str], undo: bool) -> Flip | Ending:
        subject = self._clone.subject(commits[0])
        self._inside.session.progress.status(f"trying {commits[0][:10]} {subject}")
        try:
            way = carried(self._clone, commits, self._wheels[undo], undo=undo)
        except ConflictError:
            return Ending.CONFLICT
        if not way.changed:  # the earlier wheel has it already, or the later one lacks it
            return Ending.NO_EFFECT
        transition, side, goal = (
            self._inside.transition,
            self._sides[undo],
            self._sides[not undo].judgement,
        )

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            laid = [self._laid_over(side.resolution, getattr(way, name)) for name in wanted]
            return self._inside.trials(laid, wanted.values())

        (first,) = test({"changed": math.ceil(3 * goal.runs / goal.alike) if goal.flaky else 1})
        if first.judgement.state == side.judgement.state:
            return Ending.NO_EFFECT
        if first.judgement.state != goal.state:
            return Ending.CONFLICT if way.control else Ending.OTHER
        line = Line(package=transition.package, names=Carried._fields[:: 1 if undo else -1])
        step, trials = same_change(
            transition, line, test, self._inside.session.prober.settings.most_runs
        )
        changed, control = (trials[name].judgement for name in Carried._fields)
        if not step:
            return Ending.NO_EFFECT if changed.state == control.state else Ending.CONFLICT
        return Flip(commits[0], changed, control, undone=undo, rewritten=bool(way.control))

    def _laid_over(self, release: Resolution, files: Overlay) -> Resolution:
        if not files or not release.lock:
            return release
        shelf, package = self._inside.session.shelf, self._inside.transition.package
        return replace(release, lock=overlaid(shelf, release.lock, package, files))
