"""Parse the user's description of a model, from the command line or a TOML list of models."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated

from msgspec import Meta

from matrix.core.utils.files import read_text
from matrix.core.utils.toml_tables import Schema, checked, parse_toml
from matrix.core.versions import Versions, package_name, parse_version
from matrix.errors import InputError, suggest
from matrix.subjects.model.files import HUB
from matrix.subjects.script import loading as script

_SEPARATOR = "::"
"""The separator in `models.toml::NAME`, which selects one model of a list."""

_LIST_SCHEMA: Schema = {
    "package": (str, '"apache-tvm"'),
    "exporter": (dict[str, str], '{ torch = "2.9.1", transformers = "5.0.0" }'),
    "models": (dict[str, dict[str, object]], '{ mine = { source = "model.onnx" } }'),
}
_ENTRY_SCHEMA: Schema = {
    "source": (str, '"hf://OWNER/NAME/FILE"'),
    "title": (str, '"A text encoder"'),
    "export": (str, '"AutoModel"'),
    "shapes": (dict[str, str], '{ input_ids = "1x128" }'),
    "inputs": (str, '"inputs.npz"'),
    "tolerance": (Annotated[float, Meta(gt=0, le=1)], "0.01"),
    "dynamic": (bool, "true"),
}


@dataclass(frozen=True, kw_only=True)
class ModelEntry:
    """A model's location, and the settings to test it with."""

    name: str
    source: str
    origin: str
    """The model's name as it is written on a command line."""
    model: str = ""
    """The model's own name, where `name` has had the back end added."""
    digest: str = ""
    """The digest of a local model's file."""
    title: str = ""
    package: str = ""
    export: str = ""
    """The class that loads the model, if the source is a transformers repository."""
    exporter: Versions = field(default_factory=dict)
    shapes: dict[str, list[int]] = field(default_factory=dict)
    inputs: Path | None = None
    tolerance: float | None = None
    dynamic: bool = False
    """Whether to keep the model's dynamic dimensions symbolic for the back end."""


def is_list(name: str) -> bool:
    """Tell whether a `--repro` argument names a TOML list of models, or one model in a list."""
    return name.partition(_SEPARATOR)[0].lower().endswith(".toml")


def entry_for_source(source: str) -> ModelEntry:
    """Return the entry for a model's path or hub address.

    Most files on the hub are called model.onnx, so such a model is named after its repository.
    """
    path = PurePosixPath(source)
    name, on_hub = path.stem, source.startswith(HUB)
    if on_hub and name.startswith("model") and path.parts[3:]:
        name = path.parts[2].partition("@")[0] + name.removeprefix("model")
    return ModelEntry(
        name=_safe_name(name),
        source=source,
        origin=source if on_hub else script.origin(Path(source)),
    )


def read_model_list(name: str, folder: Path) -> list[ModelEntry]:
    """Read the entries of a TOML list of models: all of them, or the one named after `::`."""
    file, _, member = name.partition(_SEPARATOR)
    path = script.find(file, folder)
    values = checked(parse_toml(read_text(path), str(path)), _LIST_SCHEMA, str(path))
    models = values.get("models")
    if not models:
        raise InputError(f'{path} lists no model; add a table [models.NAME] with source = "FILE"')
    if member and member not in models:
        raise InputError(f"{path} has no model {member!r}; {suggest(member, models)}")
    package = values.get("package") and package_name(values["package"], f"{path}: package")
    exporter = {
        package_name(name, f"{path}: exporter"): parse_version(version, f"{path}: exporter")
        for name, version in values.get("exporter", {}).items()
    }
    entries = []
    for key in [member] if member else models:
        fields = checked(models[key], _ENTRY_SCHEMA, where := f"{path}: models.{key}")
        if "source" not in fields or ("export" in fields and "shapes" not in fields):
            raise InputError(f"{where} needs a source, and with export also its shapes")
        if not fields["source"].startswith(HUB):
            fields["source"] = str(path.parent / fields["source"])
        fields["shapes"] = parse_shapes(fields.get("shapes", {}), where)
        fields["inputs"] = path.parent / fields["inputs"] if "inputs" in fields else None
        origin = f"{script.origin(path)}{_SEPARATOR}{key}"
        entries.append(
            ModelEntry(
                name=_safe_name(key),
                origin=origin,
                package=package or "",
                exporter=exporter,
                **fields,
            )
        )
    return entries


def parse_shapes(given: Mapping[str, str] | Iterable[str], where: str) -> dict[str, list[int]]:
    """Parse `NAME=1x128` texts, or a table of them. `where` prefixes any error message.

    >>> parse_shapes(["input_ids=1x128", "batch=2"], "--shape")
    {'input_ids': [1, 128], 'batch': [2]}
    """
    texts = [f"{n}={v}" for n, v in given.items()] if isinstance(given, Mapping) else given
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        if not name or not re.fullmatch(r"[0-9]{1,9}([x,][0-9]{1,9})*", sizes):
            raise InputError(f"{where}: {text!r} is no shape; write one like input_ids=1x128")
        shapes[name] = list(map(int, re.split("[x,]", sizes)))
    return shapes


def _safe_name(name: str) -> str:
    """Return a form of the name that is safe as a file name."""
    return re.sub(r"[^\w.+-]+", "_", name)[:100].strip(".") or "model"
