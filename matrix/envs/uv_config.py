"""Read the part of the user's uv settings that says how to reach an index.

uv gets only these settings, since `exclude-newer`, `resolution` or a project's constraints would
change which versions it picks. The files are found and merged by uv's own rules.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from matrix.core.utils.files import read_text
from matrix.core.utils.redact import redact
from matrix.core.utils.toml_tables import parse_toml
from matrix.errors import InputError

_INDEXES = {
    "index",
    "index-url",
    "extra-index-url",
    "no-index",
    "find-links",
    "index-strategy",
    "keyring-provider",
}
"""The index settings, which may also appear under `[pip]`."""
_NETWORK = {
    "native-tls",
    "system-certs",
    "allow-insecure-host",
    "http-proxy",
    "https-proxy",
    "no-proxy",
}


class PackageIndex(NamedTuple):
    """A package index and its options. `flat` marks a single page of links."""

    url: str
    name: str = ""
    ignored_codes: tuple[int, ...] = ()
    flat: bool = False

    @property
    def login(self) -> tuple[str, str] | None:
        """The user name and password that uv's variables give for an index of this name."""
        prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', self.name.upper())}"
        user, password = (os.environ.get(f"{prefix}_{x}", "") for x in ("USERNAME", "PASSWORD"))
        return (user, password) if user or password else None

    @property
    def public_url(self) -> str:
        return redact(self.url).replace("***@", "").rstrip("/")

    @property
    def url_with_login(self) -> str:
        if not self.login or "@" in urlsplit(self.url).netloc:
            return self.url
        return self.url.replace("://", f"://{':'.join(quote(x, safe='') for x in self.login)}@", 1)


def read_uv_config(start: Path | None = None) -> dict[str, Any]:
    """Merge the config files that uv finds from `start`, by default the working folder.

    The nearer file wins for a value, and lists are concatenated.
    """
    merged: dict[str, Any] = {}
    tables = list(_tables(start or Path.cwd()))
    for folder, table in [*((f, t.get("pip", {})) for f, t in tables), *tables]:
        for key in table.keys() & (_INDEXES | _NETWORK):
            value = _with_absolute_urls(key, table[key], folder)
            if isinstance(value, list):
                merged[key] = [*merged.get(key, ()), *value]
            else:
                merged.setdefault(key, value)
    if indexes := merged.get("index"):  # A nearer file's index hides another of the same name.
        names = [index.get("name") for index in indexes]
        merged["index"] = [
            index for n, index in enumerate(indexes) if not names[n] or names[n] not in names[:n]
        ]
    return merged


def extra_indexes(config: Mapping[str, Any]) -> list[PackageIndex]:
    """Return the indexes that uv queries before the default index, in uv's order."""
    from_variables = [
        *os.environ.get("UV_INDEX", "").split(),
        *os.environ.get("UV_EXTRA_INDEX_URL", "").split(),
    ]
    configured = [
        table
        for table in config.get("index", ())
        if not table.get("default") and not table.get("explicit")
    ]
    return [
        *map(_index_from_text, from_variables),
        *map(_index_from_table, configured),
        *map(PackageIndex, config.get("extra-index-url", ())),
    ]


def named_index(table: Mapping[str, Any], folder: Path) -> PackageIndex:
    """Return the index that a `[[tool.uv.index]]` table in this folder describes."""
    return _index_from_table(_with_absolute_urls("index", table, folder))


def default_index(given: str, config: Mapping[str, Any]) -> PackageIndex:
    """Return the default index. An empty URL leaves the choice to uv and unearth."""
    if chosen := given or os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        return _index_from_text(chosen)
    defined = (
        _index_from_table(table) for table in config.get("index", ()) if table.get("default")
    )
    return next(
        defined, PackageIndex(config.get("index-url") or os.environ.get("PIP_INDEX_URL", ""))
    )


def _tables(start: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the folder and settings of each config file: project, then user, then system."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen).parent, _read(Path(chosen))
        return
    if _is_on("UV_NO_CONFIG"):
        return
    for folder in (start, *start.parents):
        if (folder / "uv.toml").is_file():
            yield folder, _read(folder / "uv.toml")
            break
        # uv also skips a pyproject.toml that is invalid or has no [tool.uv].
        with contextlib.suppress(InputError, LookupError, TypeError):
            yield folder, _read(folder / "pyproject.toml")["tool"]["uv"]
            break
    user = [os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")]
    system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    for homes in (user, [] if _is_on("UV_NO_SYSTEM_CONFIG") else system):
        for home in homes:
            path = Path(home, "uv", "uv.toml")
            if os.path.isfile(path):
                yield path.parent, _read(path)
                break


def _read(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in {"1", "true", "yes", "on"}


def _with_absolute_urls(key: str, value: Any, folder: Path) -> Any:
    """Turn the paths in a setting into URLs, relative to the config file's folder."""
    if isinstance(value, list):
        return [_with_absolute_urls(key, item, folder) for item in value]
    if key == "index":
        if not isinstance(value, dict) or not isinstance(value.get("url"), str):
            raise InputError(f"uv's settings in {folder} hold an index with no url; correct them")
        return value | {"url": _as_url(value["url"], folder)}
    return _as_url(value, folder) if key.endswith(("-url", "find-links")) else value


def _as_url(text: str, folder: Path) -> str:
    return text if urlsplit(text).scheme else (folder / text).resolve().as_uri()


def _index_from_text(text: str) -> PackageIndex:
    """Parse an index that is given as `URL` or `NAME=URL`."""
    named = re.fullmatch(r"([\w.-]+)=(.+)", text)
    url = named[2] if named else text
    return PackageIndex(
        _as_url(url, Path()) if os.path.isdir(url) else url, named[1] if named else ""
    )


def _index_from_table(table: Mapping[str, Any]) -> PackageIndex:
    codes = tuple(table.get("ignore-error-codes", ()))
    return PackageIndex(table["url"], table.get("name", ""), codes, table.get("format") == "flat")
