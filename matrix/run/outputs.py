"""Tell a script's outputs from its inputs. An old output that is taken along would hide a bug."""

from collections.abc import Iterable
from dataclasses import replace

from matrix.intake.script import without_outputs
from matrix.judge.signature import signature
from matrix.model.lock import Resolution
from matrix.model.observation import Observation
from matrix.model.repro import Repro, Runnable
from matrix.run.executor import Run
from matrix.run.probe import Prober


def as_last_run(runnable: Runnable, stored: Repro | None) -> Runnable:
    """Without the outputs that were found when this very code last ran."""
    trimmed = without_outputs(runnable, stored.outputs) if stored else runnable
    return trimmed if stored and trimmed.repro.code == stored.code else runnable


def with_inputs_only(
    prober: Prober, run: Run, seen: Iterable[tuple[Resolution, Observation]]
) -> Runnable:
    """A side file is an output if a run overwrote it, and ends alike when the file is absent."""
    runnable, tried = run.runnable, set(run.repro.files)
    for resolution, before in () if run.repro.tests else seen:  # those are to run as they stand
        for name in sorted(set(before.overwrote) - tried):
            tried.add(name)
            trimmed = without_outputs(runnable, [name])
            (found,) = prober.observe([(replace(run, runnable=trimmed), resolution)])
            if any(_ending(after) == _ending(before) for after in found.observations):
                runnable = trimmed
    return runnable


def _ending(run: Observation) -> str:
    return signature(run) if run.failed else ""
