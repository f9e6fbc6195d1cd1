"""From a model to its script. The reference runs once, in an environment of its own."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matrix.core import ecosystem
from matrix.core.config import positive
from matrix.core.versions import LATEST, PYTHON, Versions
from matrix.engine.session import Options, Session, texts
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.subjects.model import reference_wording, scripts
from matrix.subjects.model.entries import ModelEntry, parse_shapes
from matrix.subjects.model.files import HUB, ModelFormat, read_model
from matrix.subjects.model.hub import Hub
from matrix.subjects.model.scripts import CachedFiles, Expected, Route
from matrix.subjects.model.tasks import TaskError, Tasks, about, copy_to_cache

_EXPORTER = ("torch", "onnx", "onnxscript")
_PRETRAINED = ("config.json", "model.safetensors")


@dataclass(frozen=True, kw_only=True)
class Reference:
    tasks: Tasks
    by: str
    """The package that gives the values."""
    by_value: bool = True
    """False where that is the back end's own, whose values are no evidence about itself."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {"by": self.by, "by_value": self.by_value}


@dataclass(frozen=True, kw_only=True)
class Prepared:
    subject: Subject
    route: Route
    files: CachedFiles
    """The model first; then its data, its inputs and what is expected."""
    reference: Reference
    expected: Expected


@dataclass(frozen=True, kw_only=True)
class _Model:
    """On the shelf."""

    kind: ModelFormat
    files: CachedFiles
    inputs: CachedFiles
    torch: str = ""
    note: str = ""


class Models:
    def __init__(self, session: Session, packages: Sequence[str], pins: Versions) -> None:
        """`packages` are those that the user named, and `pins` their versions where given."""
        self._session, self._packages, self._pins = session, packages, pins
        options = session.options
        self._hub = Hub(
            progress=session.progress,
            offline=options.get("offline", False),
            refresh=options.get("refresh", False),
        )

    def prepare(self, entry: ModelEntry) -> Prepared | Subject:
        """If it cannot be exported, or no reference can run it, only a script that says so."""
        entry = self._with_options(entry)
        try:
            model = self._exported(entry) if entry.export else self._shelved(entry)
            if model.kind == "pt2" and entry.package == "onnxruntime":
                model = self._converted(entry, model)
        except TaskError as error:
            return scripts.unchecked(
                self._named(entry), Route(kind="onnx", package=entry.package), str(error)
            )
        entry = self._named(entry)
        route = Route(
            kind=model.kind, package=entry.package, dynamic=entry.dynamic, torch=model.torch
        )
        failures: list[str] = []
        for reference in self._references(entry, model):
            try:
                return _checked(entry, model, route, reference, failures)
            except TaskError as error:
                failures.append(
                    reference_wording.failed(reference.by, reference.tasks.pins, error.why)
                )
        reason = f"{failures[0]}; other --shape or --inputs may help"
        return replace(scripts.unchecked(entry, route, reason), notes=tuple(failures[1:]))

    def _with_options(self, entry: ModelEntry) -> ModelEntry:
        options = self._session.options
        inputs = options.get("inputs")
        return replace(
            entry,
            package=self._back_end(entry),
            shapes=entry.shapes | _shapes(options),
            inputs=Path(inputs) if inputs else entry.inputs,
            tolerance=positive(options.get("tolerance"), "--tolerance", 1) or entry.tolerance,
            dynamic=options.get("dynamic") or entry.dynamic,
        )

    def _back_end(self, entry: ModelEntry) -> str:
        named = (*self._packages, entry.package, *self._session.config.axes)
        for package in filter(ecosystem.BACK_ENDS.__contains__, named):
            return package
        raise InputError(
            f"{entry.origin} is a model, and needs a back end; "
            f"name or pin {' or '.join(ecosystem.BACK_ENDS)}, as with --package"
        )

    def _inputs(self, entry: ModelEntry) -> CachedFiles:
        if entry.inputs and not os.path.isfile(entry.inputs):
            raise InputError(f"--inputs: no such file: {entry.inputs}; write it with numpy.savez")
        return copy_to_cache(self._session, {"given.npz": entry.inputs}) if entry.inputs else {}

    def _shelved(self, entry: ModelEntry) -> _Model:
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
        found = {name: self._hub.file(f"{entry.source}/{name}") for name in _PRETRAINED}
        pins = {n: entry.exporter.get(n) or self._version(n) for n in (*_EXPORTER, "transformers")}
        tasks = Tasks(self._session, entry.name, "_export_tasks.py", pins)
        arguments = {"task": "export", "folder": ".", "kind": entry.export, "shapes": entry.shapes}
        folder = tasks.cached_result("exporting", copy_to_cache(self._session, found), **arguments)
        return self._made(folder, entry, pins["torch"])

    def _converted(self, entry: ModelEntry, model: _Model) -> _Model:
        """What torch's exporter gets wrong is then in the model, and never onnxruntime's fault."""
        pins = {"torch": model.torch} | {name: self._version(name) for name in _EXPORTER[1:]}
        tasks = Tasks(self._session, entry.name, "_torch_tasks.py", pins)
        folder = tasks.cached_result(
            "exporting", {**model.files, **model.inputs}, task="convert", **_feeding(entry, model)
        )
        return self._made(folder, replace(entry, inputs=None), model.torch)

    def _made(self, folder: Path, entry: ModelEntry, torch: str) -> _Model:
        return _Model(
            kind="onnx",
            files={
                name: (folder, name)
                for name in read_model(folder / "model.onnx", "model.onnx").files
            },
            inputs=self._inputs(entry) or {"given.npz": (folder, "inputs.npz")},
            note=f"it was exported to ONNX by torch {torch}",
        )

    def _version(self, package: str, otherwise: str = "") -> str:
        index, wanted = self._session.environments.index, self._pins.get(package) or otherwise
        return index.require(
            package, index.settled(package, wanted or LATEST, PYTHON), PYTHON
        ).version

    def _references(self, entry: ModelEntry, model: _Model) -> list[Reference]:
        """Best first."""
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

    def _named(self, entry: ModelEntry) -> ModelEntry:
        """One model on two back ends is two repros."""
        stored = self._session.store.repro(entry.name)
        taken = stored and (stored.package != entry.package or stored.kind != "model")
        return replace(entry, name=f"{entry.name}-{entry.package}") if taken else entry


def _checked(
    entry: ModelEntry, model: _Model, route: Route, reference: Reference, failures: Sequence[str]
) -> Prepared:
    arguments = {"task": "reference", **reference.arguments, **_feeding(entry, model)}
    folder = reference.tasks.cached_result(
        "running the reference on", {**model.files, **model.inputs}, **arguments
    )
    expected = about(folder, Expected)
    reference = replace(reference, by=expected.by)
    expected = replace(expected, tolerance=entry.tolerance or expected.tolerance)
    files = {**model.files, **{name: (folder, name) for name in ("inputs.npz", "expected.npz")}}
    said = reference_wording.described(reference.by, reference.tasks.pins, expected)
    notes = [model.note, *failures, *reference_wording.notes(expected, given=bool(entry.inputs))]
    subject = replace(
        scripts.whole(entry, route, files, expected, said), notes=tuple(filter(None, notes))
    )
    return Prepared(
        subject=subject, route=route, files=files, reference=reference, expected=expected
    )


def _feeding(entry: ModelEntry, model: _Model) -> dict[str, Any]:
    path, inputs = next(iter(model.files)), next(iter(model.inputs), "")
    return {"path": path, "shapes": entry.shapes, "inputs": inputs}


def model_flags(options: Options) -> list[str]:
    """As a command gives them, with no path of this machine."""
    shapes = _shapes(options).items()
    flags = [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes]
    flags += [f"--inputs={Path(options['inputs']).name}"] if options.get("inputs") else []
    flags += [f"--tolerance={options['tolerance']}"] if options.get("tolerance") else []
    return [*flags, "--dynamic"] if options.get("dynamic") else flags


def _shapes(options: Options) -> dict[str, list[int]]:
    given = options.get("shapes", ())
    return parse_shapes(given if isinstance(given, Mapping) else texts(given), "--shape")
