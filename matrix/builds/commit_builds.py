"""Find a commit by building the commits between two tags."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from matrix.builds.builder import Builder
from matrix.builds.clone import Clone
from matrix.builds.evidence import build_evidence
from matrix.builds.steps import BuildStep, same_change
from matrix.builds.transition_runner import TransitionRunner
from matrix.core.findings import Proof, Suspect
from matrix.core.lock import Resolution
from matrix.core.utils.files import digest
from matrix.core.utils.text import plural
from matrix.judge.trial import Trial
from matrix.search.line import Line


class CommitBuilds:
    def __init__(self, inside: TransitionRunner, clone: Clone, command: str) -> None:
        session, settings = inside.session, inside.session.job_runner.settings
        # The user wrote the command, so the files that it names are handed to the build.
        named = map(Path, re.findall(r"""(?<![^\s'"=])/[^\s'";&|]+""", command))
        self._inside, self._clone, self._progress = inside, clone, session.progress
        self._builder = Builder(
            uv=session.environments.uv,
            artifacts=session.artifacts,
            package=inside.transition.package,
            python=inside.runner.python,
            command=command,
            retry=settings.rerun,
            readable=None if settings.sandbox == "never" else (clone.objects, *named),
            variables=settings.passed,
            variables_key=digest(settings.sealed),
        )
        self._trials: dict[str, Trial] = {}
        self._resolved = cache(self._resolve)

    def find(
        self, before: str, after: str, suspects: Sequence[Suspect]
    ) -> tuple[Proof | str, tuple[Suspect, ...]]:
        """The proof, or why there is none; and the suspects that are left."""
        clone, step = self._clone, self._search(before, after)
        if not step:
            ends = (self._trials[end].judgement for end in (before, after))
            said = " and ".join(end.summary or "passes" for end in ends)
            return f"our builds of the two tags do not differ as the releases do: {said}", tuple(
                suspects
            )
        if step.between:
            left = [*step.between, step.after]
            status = "in the range that is left"
            return (
                f"it is one of the {len(left)} from {step.before[:10]} to {step.after[:10]}, "
                f"as those between cannot tell: {self._trials[step.between[0]].judgement.summary}",
                tuple(
                    Suspect(
                        commit=c, subject=clone.subject(c), reasons=("bisected",), status=status
                    )
                    for c in left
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
        """Down the earlier tag's own branch, if it has one, and then up to the later tag."""
        clone = self._clone
        down, up = clone.branch(before, after), clone.branch(after, before)
        forks = [
            parent
            for each in (down, up)
            for first in each[:1]
            for parent in clone.parents(first)[:1]
        ]
        names = list(dict.fromkeys([before, *reversed(down), *forks, *up, after]))
        step = self._along(names, seeds=forks[-1:])
        if (
            step and step.before in down
        ):  # a backport is in both releases, and so not why they differ
            subject = clone.subject(step.before)
            for original in [commit for commit in up if clone.subject(commit) == subject]:
                return self._along(up[up.index(original) :])
        return step

    def _within_merge(self, step: BuildStep) -> BuildStep:
        """The commit on the merged branch, if that shows the change by itself."""
        for merged in self._clone.parents(step.after)[1:2]:
            branch = self._clone.branch(merged, step.before)
            inner = self._along([*self._clone.parents(branch[0])[:1], *branch]) if branch else None
            if inner and not inner.between:
                return self._within_merge(inner)
        return step

    def _along(self, names: Sequence[str], seeds: Sequence[str] = ()) -> BuildStep | None:
        ends = {names[0], names[-1], *seeds}
        expected = len(ends) + math.ceil(math.log2(max(1, len(names) - 1)))
        self._progress(
            f"{plural(len(names) - 1, 'commit')} to bisect: expect about "
            f"{plural(min(expected, len(names)), 'build')}, less those that are kept from before"
        )

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            return self._inside.trials(list(map(self._resolved, wanted)), list(wanted.values()))

        line = Line(package=self._builder.package, names=tuple(names))
        budget = self._inside.session.job_runner.settings.most_runs
        step, trials = same_change(
            self._inside.transition, line, test, budget, map(names.index, seeds)
        )
        self._trials |= trials
        return step

    def _resolve(self, commit: str) -> Resolution:
        """In the later release's lock, so that two commits differ in nothing else."""
        start, slow = self._inside.transition.new.resolution, not self._builder.is_kept(commit)
        with self._progress.doing(
            f"building {commit[:10]} {self._clone.subject(commit)}", slow=slow
        ):
            wheel = self._builder.wheel(commit, partial(self._clone.check_out, commit))
        if isinstance(wheel, str):
            self._progress(f"skipping {commit[:10]}: {wheel}")
            return replace(start, lock=None, reason=wheel)
        resolver = self._inside.session.environments.resolver
        return resolver.with_wheel(start, self._builder.package, wheel)

    def _proof(self, step: BuildStep, *, lacking: bool) -> Proof:
        """`lacking` if it is the earlier release that has the commit."""
        commit, parent = (step.before, step.after) if lacking else (step.after, step.before)
        sides = (self._trials[each].judgement for each in (commit, parent))
        return Proof(
            sha=commit,
            subject=self._clone.subject(commit),
            evidence=build_evidence(self._inside.transition, *sides, lacking=lacking),
            link=self._clone.link(self._builder.package, commit),
        )
