"""Find the commit behind a transition by building and bisecting the commits between two tags."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from matrix.builds.clone import Clone
from matrix.builds.evidence import build_evidence
from matrix.builds.steps import BuildStep, find_same_change
from matrix.builds.transition_runner import TransitionRunner
from matrix.core.findings import Proof, Suspect
from matrix.core.lock import Resolution
from matrix.core.utils.files import digest
from matrix.core.utils.text import plural
from matrix.engine.session import Session
from matrix.envs.builder import Builder
from matrix.judge.trial import Trial
from matrix.search.line import Line


def builder_for(session: Session, clone: Clone, package: str, python: str, command: str) -> Builder:
    settings = session.job_runner.settings
    # The user wrote the command, so the build may read the absolute paths that it names.
    named_paths = map(Path, re.findall(r"""(?<![^\s'"=])/[^\s'";&|]+""", command))
    return Builder(
        uv=session.environments.uv,
        artifacts=session.artifacts,
        package=package,
        python=python,
        command=command,
        retry=settings.rerun,
        readable=None if settings.sandbox == "never" else (clone.objects, *named_paths),
        variables=settings.passed,
        variables_key=digest(settings.sealed),
    )


class CommitBuilds:
    def __init__(self, transition_runner: TransitionRunner, clone: Clone, command: str) -> None:
        session = transition_runner.session
        self._runner, self._clone, self._progress = transition_runner, clone, session.progress
        package, python = transition_runner.transition.package, transition_runner.runner.python
        self._builder = builder_for(session, clone, package, python, command)
        self._trials: dict[str, Trial] = {}
        self._resolved = cache(self._resolve)

    def find(
        self, before: str, after: str, suspects: Sequence[Suspect]
    ) -> tuple[Proof | str, tuple[Suspect, ...]]:
        """Bisect between two tags. Return the proof or why there is none, and the suspects left."""
        clone, step = self._clone, self._search(before, after)
        if not step:
            ends = (self._trials[end].judgement for end in (before, after))
            results = " and ".join(end.summary or "passes" for end in ends)
            why = f"no step between our builds changes as the releases do; the tags give: {results}"
            return why, tuple(suspects)
        if step.between:
            remaining = [*step.between, step.after]
            status = "in the range that is left"
            return (
                f"it is one of the {len(remaining)} from {step.before[:10]} to {step.after[:10]}, "
                f"as those between cannot tell: {self._trials[step.between[0]].judgement.summary}",
                tuple(
                    Suspect(
                        commit=c, subject=clone.subject(c), reasons=("bisected",), status=status
                    )
                    for c in remaining
                ),
            )
        if step.before in clone.parents(step.after):
            return self._proof(self._within_merge(step), lacking=False), ()
        if step.after in clone.parents(step.before):
            return self._proof(step, lacking=True), ()
        return (
            f"it lies where the branches part, from {step.before[:10]} to {step.after[:10]}",
            tuple(suspects),
        )

    def _search(self, before: str, after: str) -> BuildStep | None:
        """Bisect from `before` back to where the two tags' branches fork, and on to `after`."""
        clone = self._clone
        only_before, only_after = clone.branch(before, after), clone.branch(after, before)
        oldest = [branch[0] for branch in (only_before, only_after) if branch]
        forks = [parent for commit in oldest for parent in clone.parents(commit)[:1]]
        commits = list(dict.fromkeys([before, *reversed(only_before), *forks, *only_after, after]))
        step = self._bisect(commits, seeds=forks[-1:])
        if step and step.before in only_before:
            # A backported commit is in both releases, so it is not why they differ.
            subject = clone.subject(step.before)
            if originals := [commit for commit in only_after if clone.subject(commit) == subject]:
                return self._bisect(only_after[only_after.index(originals[0]) :])
        return step

    def _within_merge(self, step: BuildStep) -> BuildStep:
        """Narrow a merge to one commit of the merged branch, if that branch shows the change."""
        parents = self._clone.parents(step.after)
        if len(parents) > 1 and (branch := self._clone.branch(parents[1], step.before)):
            inner = self._bisect([*self._clone.parents(branch[0])[:1], *branch])
            if inner and not inner.between:
                return self._within_merge(inner)
        return step

    def _bisect(self, commits: Sequence[str], seeds: Sequence[str] = ()) -> BuildStep | None:
        """Bisect a list of commits. The two ends and the `seeds` are built first."""
        ends = {commits[0], commits[-1], *seeds}
        expected = len(ends) + math.ceil(math.log2(max(1, len(commits) - 1)))
        self._progress(
            f"{plural(len(commits) - 1, 'commit')} to bisect: expect about "
            f"{plural(min(expected, len(commits)), 'build')}, less those that are kept from before"
        )

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            return self._runner.trials(list(map(self._resolved, wanted)), list(wanted.values()))

        line = Line(package=self._builder.package, names=tuple(commits))
        budget = self._runner.session.job_runner.settings.most_runs
        step, trials = find_same_change(
            self._runner.transition, line, test, budget, map(commits.index, seeds)
        )
        self._trials |= trials
        return step

    def _resolve(self, commit: str) -> Resolution:
        """Build a commit and put its wheel in the later release's lock.

        Every commit gets that same lock, so two commits differ in nothing else.
        """
        start = self._runner.transition.new.resolution
        slow = not self._builder.is_cached(commit)
        with self._progress.doing(
            f"building {commit[:10]} {self._clone.subject(commit)}", slow=slow
        ):
            wheel = self._builder.wheel(commit, partial(self._clone.check_out, commit))
        if isinstance(wheel, str):
            self._progress(f"skipping {commit[:10]}: {wheel}")
            return replace(start, lock=None, reason=wheel)
        resolver = self._runner.session.environments.resolver
        return resolver.with_wheel(start, self._builder.package, wheel)

    def _proof(self, step: BuildStep, *, lacking: bool) -> Proof:
        """Return a step's proof. `lacking` says that only the earlier release has the commit."""
        commit, parent = (step.before, step.after) if lacking else (step.after, step.before)
        sides = (self._trials[each].judgement for each in (commit, parent))
        return Proof(
            sha=commit,
            subject=self._clone.subject(commit),
            evidence=build_evidence(self._runner.transition, *sides, lacking=lacking),
            link=self._clone.link(self._builder.package, commit),
        )
