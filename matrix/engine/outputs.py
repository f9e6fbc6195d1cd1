"""Tell a script's outputs from its inputs. An old output among its side files would hide a bug."""

from collections.abc import Iterable

from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.engine.subject import Subject
from matrix.judge.signature import signature
from matrix.judge.trial import Observed
from matrix.run.job_runner import JobRunner


def as_last_run(subject: Subject, stored: Repro | None) -> Subject:
    """Return the subject without the outputs that were found when this very code last ran."""
    trimmed = subject.without_files(stored.outputs) if stored else subject
    return trimmed if stored and trimmed.repro.code == stored.code else subject


def without_old_outputs(
    job_runner: JobRunner, subject: Subject, observed: Iterable[Observed]
) -> Subject:
    """Drop each side file that a run overwrote, if the run ends alike when the file is absent."""
    tried = set(subject.repro.files)
    for where, before in ((e.resolution, run) for e in observed for run in e.observations):
        for name in sorted(set(before.overwrote) - tried):
            tried.add(name)
            if (trimmed := subject.without_files([name])) is not subject:
                (found,) = job_runner.observe([(trimmed.job(before.arguments), where)])
                if any(_ending(after) == _ending(before) for after in found.observations):
                    subject = trimmed
    return subject


def _ending(run: Observation) -> str:
    return signature(run) if run.failed else ""
