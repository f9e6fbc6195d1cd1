"""Check a TOML table, with errors that name the exact key."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import msgspec

from matrix.errors import InputError, suggest

Schema = Mapping[str, tuple[Any, str]]
"""Key -> its type, and an example of a valid value."""


def parse_toml(text: str, where: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{where} is not valid TOML: {error}; correct it") from None


def checked(table: object, schema: Schema, where: str) -> dict[str, Any]:
    """Validate a table and return its converted values, with `-` in keys replaced by `_`."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of keys and values")
    values = {}
    for key, value in table.items():
        if key not in schema:
            raise InputError(f"{where}: unknown key {key!r}; {suggest(key, schema)}")
        kind, example = schema[key]
        try:
            values[key.replace("-", "_")] = msgspec.convert(value, kind)
        except msgspec.ValidationError:
            raise InputError(
                f"{where}: {key} cannot be {value!r}; write it like {key} = {example}"
            ) from None
    return values


def tool_table(document: Mapping[str, Any], where: str) -> object:
    """Return the `[tool.stackmatrix]` table. Reject a misspelt name, which would go unnoticed."""
    tools = document.get("tool", {})
    if not isinstance(tools, dict):
        raise InputError(f"{where}: `tool` must be a table; write [tool.stackmatrix]")
    for name in tools:
        if name != "stackmatrix" and get_close_matches(name, ["stackmatrix"]):
            raise InputError(f"{where}: unknown table [tool.{name}]; did you mean stackmatrix?")
    return tools.get("stackmatrix", {})


def checked_pattern(pattern: str, where: str) -> str:
    """Return the pattern, or raise InputError if it is not a valid regular expression."""
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"{where}: {pattern!r} is no regular expression ({error}); escape it with \\"
        ) from None
    return pattern
