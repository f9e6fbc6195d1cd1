"""Prepare a model for testing: export it if needed, run a reference on it, and write its script.

The reference runs once, in a separate environment.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matrix.core.config import positive
from matrix.core.utils.files import file_digest
from matrix.core.versions import LATEST, PYTHON, Versions
from matrix.engine.session import Options, Session, texts
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.subjects.model import reference_wording, scripts
from matrix.subjects.model.back_end import BackEnd
from matrix.subjects.model.entries import ModelEntry, parse_shapes
from matrix.subjects.model.files import HUB, ModelFormat, read_model
from matrix.subjects.model.hub import Hub
from matrix.subjects.model.scripts import CachedFiles, Expected, Route
from matrix.subjects.model.tasks import TaskError, Tasks, copy_to_cache, read_about

_EXPORTER_PACKAGES = ("torch", "onnx", "onnxscript")
_PRETRAINED_FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True, kw_only=True)
class Reference:
    """An implementation that computes a model's expected outputs."""

    tasks: Tasks
    by: str
    """The package that computes the expected values."""
    by_value: bool = True
    """Whether values are compared. They are not if the reference is the back end under test."""

    @property
    def arguments(self) -> dict[str, Any]:
        """The task arguments that select this reference."""
        return {"by": self.by, "by_value": self.by_value}


@dataclass(frozen=True, kw_only=True)
class PreparedModel:
    """A model with its reference outputs and its generated script."""

    subject: Subject
    route: Route
    files: CachedFiles
    """The model file first, then its external data, its inputs and its expected outputs."""
    reference: Reference
    expected: Expected


@dataclass(frozen=True, kw_only=True)
class _Model:
    """A model whose files are in the artifact cache."""

    kind: ModelFormat
    files: CachedFiles
    inputs: CachedFiles
    torch: str = ""
    note: str = ""


class ModelPreparer:
    """Prepares the models of one command for testing."""

    def __init__(self, session: Session, pins: Versions) -> None:
        self._session, self._pins = session, pins
        self._named: dict[str, str] = {}
        """The names that were given to the models so far, each with its back end."""
        options = session.options
        self._hub = Hub(
            progress=session.progress,
            offline=options.get("offline", False),
            refresh=options.get("refresh", False),
        )

    def prepare(self, entry: ModelEntry, back_end: BackEnd) -> PreparedModel | Subject:
        """Export the model if needed, run the best reference that works, and write the script.

        If the export or every reference fails, return only a script that reports the reason.
        """
        entry = self._uniquely_named(self._with_options(replace(entry, package=back_end.package)))
        try:
            model = self._exported(entry) if entry.export else self._cached(entry)
            if model.kind == "pt2" and "load_program" not in back_end.functions:
                model = self._converted(entry, model)
        except TaskError as error:
            return scripts.unchecked(entry, Route(kind="onnx", back_end=back_end), str(error))
        route = Route(kind=model.kind, back_end=back_end, dynamic=entry.dynamic, torch=model.torch)
        failures: list[str] = []
        for reference in self._references(entry, model):
            try:
                return _run_reference(entry, model, route, reference, failures)
            except TaskError as error:
                failures.append(
                    reference_wording.failed(reference.by, reference.tasks.pins, error.why)
                )
        reason = f"{failures[0]}; other --shape or --inputs may help"
        return replace(scripts.unchecked(entry, route, reason), notes=tuple(failures[1:]))

    def _with_options(self, entry: ModelEntry) -> ModelEntry:
        """Return the entry with the command line's options applied on top."""
        options = self._session.options
        inputs = options.get("inputs")
        return replace(
            entry,
            digest=file_digest(Path(entry.source)) if os.path.isfile(entry.source) else "",
            shapes=entry.shapes | _shapes(options),
            inputs=Path(inputs) if inputs else entry.inputs,
            tolerance=positive(options.get("tolerance"), "--tolerance", 1) or entry.tolerance,
            dynamic=options.get("dynamic") or entry.dynamic,
        )

    def _inputs(self, entry: ModelEntry) -> CachedFiles:
        if entry.inputs and not os.path.isfile(entry.inputs):
            raise InputError(f"--inputs: no such file: {entry.inputs}; write it with numpy.savez")
        return copy_to_cache(self._session, {"given.npz": entry.inputs}) if entry.inputs else {}

    def _cached(self, entry: ModelEntry) -> _Model:
        """Validate a local or hub model, and copy it to the artifact cache."""
        on_hub = entry.source.startswith(HUB)
        model = (
            self._hub.model(entry.source)
            if on_hub
            else read_model(Path(entry.source), entry.source)
        )
        return _Model(
            kind=model.kind,
            inputs=self._inputs(entry),
            files=copy_to_cache(self._session, model.files),
            torch=self._version("torch", model.torch) if model.kind == "pt2" else "",
        )

    def _exported(self, entry: ModelEntry) -> _Model:
        """Export a transformers repository on the hub to ONNX."""
        files = {name: self._hub.file(f"{entry.source}/{name}") for name in _PRETRAINED_FILES}
        pins = {
            n: entry.exporter.get(n) or self._version(n)
            for n in (*_EXPORTER_PACKAGES, "transformers")
        }
        tasks = Tasks(self._session, entry.name, "_export_tasks.py", pins)
        arguments = {"task": "export", "folder": ".", "kind": entry.export, "shapes": entry.shapes}
        folder = tasks.cached_result("exporting", copy_to_cache(self._session, files), **arguments)
        return self._from_export(folder, entry, pins["torch"])

    def _converted(self, entry: ModelEntry, model: _Model) -> _Model:
        """Convert a .pt2 model to ONNX, for a back end that runs only that.

        The reference runs on the result, so a bug in torch's exporter is never blamed on
        the back end.
        """
        pins = {"torch": model.torch} | {
            name: self._version(name) for name in _EXPORTER_PACKAGES[1:]
        }
        tasks = Tasks(self._session, entry.name, "_torch_tasks.py", pins)
        folder = tasks.cached_result(
            "exporting",
            {**model.files, **model.inputs},
            task="convert",
            **_input_arguments(entry, model),
        )
        return self._from_export(folder, replace(entry, inputs=None), model.torch)

    def _from_export(self, folder: Path, entry: ModelEntry, torch: str) -> _Model:
        """Return the ONNX model that an export task left in `folder`."""
        return _Model(
            kind="onnx",
            files={
                name: (folder, name)
                for name in read_model(folder / "model.onnx", "model.onnx").files
            },
            inputs=self._inputs(entry) or {"given.npz": (folder, "inputs.npz")},
            note=f"it was exported to ONNX by torch {torch}",
        )

    def _version(self, package: str, default: str = "") -> str:
        """Return the package's pinned version, or else `default`, or else its latest release."""
        index, wanted = self._session.environments.index, self._pins.get(package) or default
        return index.require(
            package, index.settled(package, wanted or LATEST, PYTHON), PYTHON
        ).version

    def _references(self, entry: ModelEntry, model: _Model) -> list[Reference]:
        """Return the references to try for a model, best first."""
        if model.kind == "pt2":
            tasks = Tasks(self._session, entry.name, "_torch_tasks.py", {"torch": model.torch})
            return [Reference(tasks=tasks, by="torch")]
        index = self._session.environments.index
        pins = {name: index.latest(name, PYTHON) for name in ("onnx", "onnxruntime")}
        tasks = Tasks(self._session, entry.name, "_onnx_tasks.py", pins)
        runtime, evaluator = (Reference(tasks=tasks, by=name) for name in ("onnxruntime", "onnx"))
        if entry.package == "onnxruntime":
            return [evaluator, replace(runtime, by_value=False)]
        return [runtime, evaluator]

    def _uniquely_named(self, entry: ModelEntry) -> ModelEntry:
        """Append the back end to the entry's name if a different stored repro has that name.

        The same model on two back ends counts as two repros.
        """
        stored = self._session.store.repro(entry.name)
        taken = stored and (stored.package != entry.package or stored.kind != "model")
        if taken or self._named.setdefault(entry.name, entry.package) != entry.package:
            return replace(entry, name=f"{entry.name}-{entry.package}", model=entry.name)
        return entry


def _run_reference(
    entry: ModelEntry, model: _Model, route: Route, reference: Reference, failures: Sequence[str]
) -> PreparedModel:
    """Run one reference and write the model's script. `failures` describes the earlier attempts."""
    arguments = {"task": "reference", **reference.arguments, **_input_arguments(entry, model)}
    folder = reference.tasks.cached_result(
        "running the reference on", {**model.files, **model.inputs}, **arguments
    )
    expected = read_about(folder, Expected)
    reference = replace(reference, by=expected.by)
    expected = replace(expected, tolerance=entry.tolerance or expected.tolerance)
    files = {**model.files, **{name: (folder, name) for name in ("inputs.npz", "expected.npz")}}
    description = reference_wording.described(reference.by, reference.tasks.pins, expected)
    notes = [model.note, *failures, *reference_wording.notes(expected, given=bool(entry.inputs))]
    subject = replace(
        scripts.whole_model(entry, route, files, expected, description),
        notes=tuple(filter(None, notes)),
    )
    return PreparedModel(
        subject=subject, route=route, files=files, reference=reference, expected=expected
    )


def _input_arguments(entry: ModelEntry, model: _Model) -> dict[str, Any]:
    """Return the task arguments that name the model's file and its inputs."""
    path, inputs = next(iter(model.files)), next(iter(model.inputs), "")
    return {"path": path, "shapes": entry.shapes, "inputs": inputs}


def model_flags(options: Options) -> list[str]:
    """Return the model options as command-line flags, without any path of this machine."""
    shapes = _shapes(options).items()
    flags = [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes]
    flags += [f"--inputs={Path(options['inputs']).name}"] if options.get("inputs") else []
    flags += [f"--tolerance={options['tolerance']}"] if options.get("tolerance") else []
    return [*flags, "--dynamic"] if options.get("dynamic") else flags


def _shapes(options: Options) -> dict[str, list[int]]:
    given = options.get("shapes", ())
    return parse_shapes(given if isinstance(given, Mapping) else texts(given), "--shape")
