"""Prove a commit with no build: undo its Python on the later wheel, or apply it to the earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matrix.api.inside import Inside
from matrix.envs.overlay import Overlay, overlaid
from matrix.intake.changes import ConflictError, carried, is_native, places
from matrix.intake.clone import Clone, Commit
from matrix.judge.trial import Trial
from matrix.model.commit import Proof
from matrix.report.commit_wording import flip_evidence
from matrix.search.line import Line
from matrix.search.suspects import Suspect, reverted
from matrix.search.within import same_change

TRIES = 20
_RELEASE, _CHANGED = "release", "changed"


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
                status = "untried: native" if native else "untried: not in the wheel"
            elif suspect.commit in self._reverted:
                status = "untried: reverted later"
            elif not proof and tries < budget:
                status = self._try(suspect)
                tries += status != "conflict"
                if native and isinstance(status, str):
                    status += "; its native part is untried"
            if isinstance(status, Proof):
                proof = status
            else:
                others.append(replace(suspect, status=status))
        left = sum(each.status == "untried" for each in others)
        more = f"--tries goes on to {left} more, and " if left else ""
        why = f"none is proven of {tries} that could be run; {more}--build tests native code"
        return proof or why, tuple(others)

    def _try(self, suspect: Suspect) -> Proof | str:
        self._inside.session.progress.status(f"trying {suspect.commit[:10]} {suspect.subject}")
        overlays: dict[bool, Overlay] = {}
        for undo, wheel in self._wheels.items():
            try:
                overlays[undo] = carried(self._clone, suspect.commit, wheel, undo=undo)
            except ConflictError:
                continue
        if not all(overlays.values()):  # the earlier wheel has it already, or the later lacks it
            return "no difference between the wheels"
        endings = []
        for undo, overlay in overlays.items():
            flipped, trial = self._run(overlay, undo=undo)
            if flipped:
                return Proof(
                    sha=suspect.commit,
                    subject=suspect.subject,
                    evidence=flip_evidence(self._inside.transition, trial.judgement, undone=undo),
                    link=self._clone.link(self._inside.transition.package, suspect.commit),
                )
            same = trial.judgement.state == self._sides[undo].judgement.state
            endings.append("no effect" if same else "fails in another way")
        return max(endings, key="no effect".__eq__, default="conflict")

    def _run(self, overlay: Overlay, *, undo: bool) -> tuple[bool, Trial]:
        inside, release = self._inside, self._sides[undo].resolution
        assert release.lock
        package = inside.transition.package
        lock = overlaid(inside.session.shelf, release.lock, package, overlay)
        resolutions = {_RELEASE: release, _CHANGED: replace(release, lock=lock)}

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            return inside.trials([resolutions[name] for name in wanted], wanted.values())

        line = Line(package=package, names=(_CHANGED, _RELEASE) if undo else (_RELEASE, _CHANGED))
        step, trials = same_change(
            inside.transition, line, test, inside.session.prober.settings.most_runs
        )
        return bool(step), trials[_CHANGED]
