"""Prove a commit with no build: undo its Python on the later wheel, or apply it to the earlier."""

import contextlib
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
from matrix.report.commit_wording import Flip, flip_evidence
from matrix.search.line import Line
from matrix.search.suspects import NATIVE, Suspect, reverted
from matrix.search.within import same_change

TRIES = 20


class CommitTries:
    def __init__(self, inside: Inside, clone: Clone, log: Sequence[Commit]) -> None:
        self._inside, self._clone, self._reverted = inside, clone, reverted(log)
        transition, environments = inside.transition, inside.session.environments
        self._sides = {True: transition.new, False: transition.old}
        """By whether the commit is undone there."""
        self._wheels = {
            undo: environments.python_files(side.resolution, transition.package)
            for undo, side in self._sides.items()
        }

    def find(
        self, suspects: Sequence[Suspect], budget: int | None
    ) -> tuple[Proof | str, tuple[Suspect, ...]]:
        """The proof, or why there is none; and the other suspects, each with how it fared."""
        proof, others, tries, budget = None, [], 0, budget or TRIES
        for suspect in suspects:
            paths = self._clone.paths(suspect.commit)
            native = any(map(is_native, paths))
            status: Proof | str = "untried"
            if not places(paths, self._wheels[True] | self._wheels[False]):
                status = NATIVE if native else "untried: not in the wheel"
            elif suspect.commit in self._reverted:
                status = "untried: reverted later"
            elif not proof and tries < budget:
                status = self._try(suspect)
                tries += 1
                if native and isinstance(status, str):
                    status += "; its native part is untried"
            if isinstance(status, Proof):
                proof = status
            else:
                others.append(replace(suspect, status=status))
        left = sum(each.status == "untried" for each in others)
        more = f"--tries goes on to {left} more, and " if left else ""
        why = f"none is proven of the {tries} tried; {more}--build tests native code"
        return proof or why, tuple(others)

    def _try(self, suspect: Suspect) -> Proof | str:
        self._inside.session.progress.status(f"trying {suspect.commit[:10]} {suspect.subject}")
        ways: dict[bool, Carried] = {}
        for undo, wheel in self._wheels.items():
            with contextlib.suppress(ConflictError):
                ways[undo] = carried(self._clone, suspect.commit, wheel, undo=undo)
        if not all(each.changed for each in ways.values()):
            return "no difference between the wheels"
        endings = {"conflict"}
        for undo in sorted(ways, key=lambda undo: bool(ways[undo].control)):
            ending = self._run(ways[undo], undo=undo)
            if isinstance(ending, Flip):
                transition = self._inside.transition
                link = self._clone.link(transition.package, suspect.commit)
                evidence = flip_evidence(transition, ending)
                return Proof(
                    sha=suspect.commit, subject=suspect.subject, evidence=evidence, link=link
                )
            endings.add("conflict" if ways[undo].control else ending)
        return next(
            each for each in ("no effect", "fails in another way", "conflict") if each in endings
        )

    def _run(self, way: Carried, *, undo: bool) -> Flip | str:
        inside, side = self._inside, self._sides[undo]
        package, goal = inside.transition.package, self._sides[not undo].judgement

        def laid_over(files: Overlay) -> Resolution:
            lock = side.resolution.lock
            assert lock
            return replace(
                side.resolution,
                lock=overlaid(inside.session.shelf, lock, package, files) if files else lock,
            )

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            return inside.trials(
                [laid_over(getattr(way, name)) for name in wanted], wanted.values()
            )

        (first,) = test({"changed": math.ceil(3 * goal.runs / goal.alike) if goal.flaky else 1})
        if first.judgement.state != goal.state:
            return (
                "no effect"
                if first.judgement.state == side.judgement.state
                else "fails in another way"
            )
        line = Line(package=package, names=way._fields if undo else way._fields[::-1])
        step, trials = same_change(
            inside.transition, line, test, inside.session.prober.settings.most_runs
        )
        changed, control = (trials[name].judgement for name in way._fields)
        return (
            Flip(changed, control, undone=undo, rewritten=bool(way.control))
            if step
            else "no effect"
        )
