"""Read, validate and write a script's PEP 723 header."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from matrix.core.utils.toml_tables import Schema, checked, checked_pattern, parse_toml, tool_table
from matrix.core.versions import names_of, package_name, parse_requirement, parse_version
from matrix.errors import InputError, suggest
from matrix.subjects.measure import options as measures

_OPENING = re.compile(r"^# /// script[ \t]*$", re.MULTILINE)
_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#(?:[ \t].*)?\n)*?)# ///[ \t]*$\n?", re.MULTILINE)

_STRINGS = tuple[str, ...]
_TOP: Schema = {
    "dependencies": (_STRINGS, '["apache-tvm", "numpy"]'),
    "requires-python": (str, '">=3.11"'),
    "tool": (dict, "{ stackmatrix = {} }"),
}
_TOOL: Schema = {
    "package": (str, '"apache-tvm"'),
    "upstream": (str, '"https://github.com/apache/tvm/issues/20064"'),
    "reported": (dict[str, str], '{ apache-tvm = "0.26.0" }'),
    "good": (str, '"0.25.0"'),
    "operators": (_STRINGS, '["Sign"]'),
    "workaround": (str, '"Use a float mask."'),
    "failure": (_STRINGS | str, '["CodeGenVM cannot"]'),
    "fail-if-output": (str, '"MISMATCH"'),
    "pass-if-output": (str, '"^OK$"'),
    "should-raise": (str, '"ValueError: duplicate axis"'),
    "only-prints": (bool, "true"),
    "cases": (dict[str, _STRINGS], '{ workaround = ["--float-mask"] }'),
    "timeout": (Annotated[float, Meta(gt=0, le=1e6)], "300"),
    "repeat": (Annotated[int, Meta(gt=0, le=10_000)], "5"),
    "tags": (_STRINGS, '["mask"]'),
    "platform": (
        Annotated[str, Meta(pattern=r"^(linux|macos|windows)( \d{1,3})?$")],
        '"macos" or "macos 27"',
    ),
    "today": (bool, "true"),
    "fork": (bool, "false"),
    "sandbox": (bool, "true"),
    "files": (_STRINGS, '["data/*.npy"]'),
    "public": (_STRINGS, '["data/*.npy"]'),
    "reference": (str, '"eager torch, within 0.001"'),
    "measure": (str, '"time"'),
    "higher-is-better": (bool, "true"),
    "count-imports": (bool, "true"),
    "threshold": (float, "1.15"),
    "suite": (bool, "true"),
    "unsupported": (_STRINGS, '["is not supported"]'),
    "back-end": (str, '"_tvm.py"'),
    "cases-from": (str, '"onnx"'),
    "conditions": (dict[str, str], '{ "-const" = "its shapes are constants" }'),
}


def has_header(text: str) -> bool:
    return bool(_OPENING.search(text))


def header_of(text: str) -> str:
    """Return the header's text without its `files` key, for a script that must stand alone."""
    match = _BLOCK.search(text)
    return re.sub(r"(?ms)^# files *= *\[.*?\][ \t]*\n", "", match[0]) if match else ""


def without_header(text: str) -> str:
    return _BLOCK.sub("", text, count=1)


def plain_dependencies(text: str, where: str) -> tuple[str, ...] | None:
    """Return the dependencies in a header for `uv run`, which says nothing about a bug.

    Return None if there is no header, or if it has keys of ours.
    """
    document = _document(text, where) if _BLOCK.search(text) else None
    if document is None or tool_table(document, where):
        return None
    return tuple(checked(document, _TOP, where).get("dependencies", ()))


def as_untrusted(text: str, where: str, dependencies: Sequence[str] = ()) -> str:
    """Return an untrusted script with `sandbox = true` in its header.

    The `files` and `public` keys are dropped, since only the user may give access to their files.
    """
    document = _document(text, where) if has_header(text) else {}
    document |= {"dependencies": list(dependencies)} if dependencies else {}
    table = tool_table(document, where)
    checked(table, _TOOL, where)
    assert isinstance(table, dict)
    kept = {key: value for key, value in table.items() if key not in {"files", "public"}}
    top = {key: value for key, value in document.items() if key != "tool"}
    return written_header(top | kept | {"sandbox": True}) + without_header(text)


def written_header(values: Mapping[str, Any]) -> str:
    """Return a header with the given keys, leaving out `[tool.stackmatrix]` keys that are unset."""
    table = [f"{key} = {_toml(values[key])}" for key in _TOOL if _is_set(key, values)]
    lines = ["/// script", *(f"{key} = {_toml(values[key])}" for key in _TOP if key in values)]
    lines += ["", "[tool.stackmatrix]", *table] if table else []
    return "".join(f"# {line}".rstrip() + "\n" for line in (*lines, "///"))


def _is_set(key: str, values: Mapping[str, Any]) -> bool:
    """Tell whether a key differs from its default. Only `fork` is true by default."""
    return values.get(key) is False if key == "fork" else bool(values.get(key))


def _toml(value: object) -> str:
    """Format a value as one line of TOML, without doubling the backslashes of a pattern."""
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key) for key in value)
        return f"{{ {', '.join(map('{} = {}'.format, keys, map(_toml, value.values())))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _document(text: str, where: str) -> dict[str, Any]:
    """Return the header parsed as TOML."""
    blocks = _BLOCK.findall(text)
    if not blocks:
        raise InputError(
            f"{where}: the header is not closed; start each of its lines with `# `, "
            "and end it with a line `# ///`"
        )
    if len(blocks) > 1:
        raise InputError(f"{where} has two `# /// script` headers; keep one")
    lines = (line[2:] for line in blocks[0].split("\n"))
    return parse_toml("\n".join(lines), f"{where}: the header")


def parse_header(text: str, where: str) -> dict[str, Any]:
    """Validate a script's header, and return the `Repro` fields that it sets."""
    if not has_header(text):
        return {}
    document, where = _document(text, where), f"{where}: the header"
    fields = checked(document, _TOP, where) | checked(tool_table(document, where), _TOOL, where)
    fields.pop("tool", None)

    if "dependencies" in fields:
        fields["dependencies"] = tuple(
            str(parse_requirement(dependency, where)) for dependency in fields["dependencies"]
        )
    for key in fields.keys() & {"package", "cases_from"}:
        fields[key] = package_name(fields[key], where)
    if "cases_from" in fields:
        declared = names_of(fields.get("dependencies", ()))
        if (source := fields["cases_from"]) not in declared:
            raise InputError(f"{where}: cases-from is no dependency; {suggest(source, declared)}")
    fields["reported"] = {
        package_name(name, where): parse_version(version, f"{where}: reported.{name}")
        for name, version in fields.get("reported", {}).items()
        if name != "python"  # Python is not a package. `requires-python` chooses its version.
    }
    measuring = {key: fields.pop(key) for key in measures.KEYS if key in fields}
    fields["measure"] = measures.measure_of(None, f"{where}: ", **measuring)
    if fields["measure"] and fields.get("suite"):
        raise InputError(f"{where}: a suite cannot be measured; write the case as a script")
    if " " in fields.get("platform", ""):
        fields["platform"], version = fields["platform"].split()
        fields["platform_version"] = int(version)
    if isinstance(fields.get("failure"), str):
        fields["failure"] = (fields["failure"],)
    for key in ("failure", "unsupported"):
        for pattern in fields.get(key, ()):
            checked_pattern(pattern, f"{where}: {key}")
    for key in ("fail-if-output", "pass-if-output", "should-raise"):
        checked_pattern(fields.get(key.replace("-", "_"), ""), f"{where}: {key}")
    try:
        SpecifierSet(fields.get("requires_python", ""))
    except InvalidSpecifier:
        raise InputError(f'{where}: write requires-python like ">=3.11"') from None
    return fields
