"""Run tasks that need onnx or torch, such as exporting a model, in a separate environment."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from matrix.core.lock import Request
from matrix.core.utils.files import digest, file_digest
from matrix.core.versions import Versions, format_versions
from matrix.engine.session import Session
from matrix.errors import InputError, MachineError
from matrix.judge.machine import machine_fault
from matrix.judge.signature import summary
from matrix.subjects.model import scripts
from matrix.subjects.model.scripts import CachedFiles

T = TypeVar("T")


class TaskError(InputError):
    """A task failed in the library that it uses, such as the exporter or the reference."""

    def __init__(self, what: str, why: str) -> None:
        super().__init__(f"{what}: {why}")
        self.why = why


class Tasks:
    """Runs the tasks of one module of `inside/`, in an environment with the given pins."""

    def __init__(self, session: Session, name: str, module: str, pins: Versions) -> None:
        self.pins = pins
        self._session, self._name, self._module = session, name, module
        self._request = Request(dependencies=tuple(sorted({*pins, "numpy"})), pins=pins)

    def cached_result(self, activity: str, files: CachedFiles, **arguments: Any) -> Path:
        """Return the cache folder with a task's output, running the task only if it is missing."""
        code = scripts.task(self._name, self._module, self._request.dependencies, files).repro.code
        return self._session.artifacts.folder(
            digest(code, self.pins, arguments),
            lambda out: self.run(activity, files, out, **arguments),
        )

    def run(self, activity: str, files: CachedFiles, out: Path, **arguments: Any) -> None:
        """Run a task and leave its output in `out`. `activity` names the task in messages."""
        job_runner = self._session.job_runner
        (resolution,), faults = job_runner.resolve([self._request])
        if not resolution:
            raise faults[0]
        if not resolution.lock:
            raise InputError(
                f"{self._name} needs {format_versions(self.pins)}, but: {resolution.reason}"
            )
        task = scripts.task(self._name, self._module, self._request.dependencies, files)
        with job_runner.progress.doing(f"{activity} {self._name}", slow=True):
            observation = job_runner.make(
                replace(task.job((json.dumps(arguments),)), out=out), resolution
            )
        if observation.errors and observation.errors[0].type == "Refusal":
            raise InputError(f"{self._name}: {observation.errors[0].message}")
        if observation.failed and (observation.stopped == "outside" or machine_fault(observation)):
            raise MachineError(f"{activity} {self._name} was cut short: {summary(observation)}")
        if observation.failed:
            raise TaskError(
                f"{activity} {self._name} failed with {format_versions(self.pins)}",
                summary(observation),
            )


def read_about(folder: Path, kind: Callable[..., T]) -> T:
    """Read the about.json in which a task describes its output."""
    description: T = msgspec.json.decode((folder / "about.json").read_bytes(), type=kind)
    return description


def copy_to_cache(session: Session, files: Mapping[str, Path]) -> dict[str, tuple[Path, str]]:
    """Copy files to the artifact cache, and return where they are.

    Links would not do: onnx does not follow a link to external data, and the user may change the
    files.
    """

    def copy(folder: Path) -> None:
        for name, path in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)

    folder = session.artifacts.folder(digest({n: file_digest(p) for n, p in files.items()}), copy)
    return {name: (folder, name) for name in files}
