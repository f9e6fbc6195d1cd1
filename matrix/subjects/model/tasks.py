"""Work on a model that takes onnx or torch, and so is done in an environment."""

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
    """The library that was to do it failed."""

    def __init__(self, what: str, why: str) -> None:
        super().__init__(f"{what}: {why}")
        self.why = why


class Tasks:
    """The tasks of one module of inside/, in the environment of these pins."""

    def __init__(self, session: Session, name: str, module: str, pins: Versions) -> None:
        self.pins = pins
        self._session, self._name, self._module = session, name, module
        self._request = Request(dependencies=tuple(sorted({*pins, "numpy"})), pins=pins)

    def cached_result(self, doing: str, files: CachedFiles, **arguments: Any) -> Path:
        """The folder of its results. It is done only once."""
        code = scripts.task(self._name, self._module, self._request.dependencies, files).repro.code
        return self._session.artifacts.folder(
            digest(code, self.pins, arguments), lambda out: self.run(doing, files, out, **arguments)
        )

    def run(self, doing: str, files: CachedFiles, out: Path, **arguments: Any) -> None:
        job_runner = self._session.job_runner
        (resolution,), faults = job_runner.resolve([self._request])
        if not resolution:
            raise faults[0]
        if not resolution.lock:
            raise InputError(
                f"{self._name} needs {format_versions(self.pins)}, but: {resolution.reason}"
            )
        task = scripts.task(self._name, self._module, self._request.dependencies, files)
        with job_runner.progress.doing(f"{doing} {self._name}", slow=True):
            seen = job_runner.make(replace(task.job((json.dumps(arguments),)), out=out), resolution)
        if seen.errors and seen.errors[0].type == "Refusal":
            raise InputError(f"{self._name}: {seen.errors[0].message}")
        if seen.failed and (seen.stopped == "outside" or machine_fault(seen)):
            raise MachineError(f"{doing} {self._name} was cut short: {summary(seen)}")
        if seen.failed:
            raise TaskError(
                f"{doing} {self._name} failed with {format_versions(self.pins)}", summary(seen)
            )


def about(folder: Path, kind: Callable[..., T]) -> T:
    """What a task said of its results."""
    found: T = msgspec.json.decode((folder / "about.json").read_bytes(), type=kind)
    return found


def copy_to_cache(session: Session, files: Mapping[str, Path]) -> dict[str, tuple[Path, str]]:
    """Copies, since onnx follows no link to a model's data, and the user may change the files."""

    def copy(folder: Path) -> None:
        for name, path in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)

    folder = session.artifacts.folder(digest({n: file_digest(p) for n, p in files.items()}), copy)
    return {name: (folder, name) for name in files}
