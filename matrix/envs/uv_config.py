"""The user's uv settings, as far as they say how to reach an index.

uv is handed these and no others, since `exclude-newer`, `resolution` or a project's constraints
would change which versions it picks. The files are found and merged by uv's own rules.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from matrix.core.utils.files import read_text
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
"""These may stand under `[pip]` as well."""
_NETWORK = {
    "native-tls",
    "system-certs",
    "allow-insecure-host",
    "http-proxy",
    "https-proxy",
    "no-proxy",
}


class IndexAt(NamedTuple):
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
    def url_with_login(self) -> str:
        if not self.login or "@" in urlsplit(self.url).netloc:
            return self.url
        return self.url.replace("://", f"://{':'.join(quote(x, safe='') for x in self.login)}@", 1)


def read_uv_config() -> dict[str, Any]:
    """Of two values the nearer file's stands, and lists are joined."""
    merged: dict[str, Any] = {}
    tables = list(_tables())
    for folder, table in [*((f, t.get("pip", {})) for f, t in tables), *tables]:
        for key in table.keys() & (_INDEXES | _NETWORK):
            value = _anchored(key, table[key], folder)
            merged[key] = (
                [*merged.get(key, ()), *value]
                if isinstance(value, list)
                else merged.get(key, value)
            )
    if indexes := merged.get("index"):  # a nearer file's index hides another of its name
        names = [each.get("name") for each in indexes]
        merged["index"] = [
            e for n, e in enumerate(indexes) if not names[n] or names[n] not in names[:n]
        ]
    return merged


def extra_indexes(config: Mapping[str, Any]) -> list[IndexAt]:
    """Those that uv asks before the default index, in its order."""
    listed = [
        *os.environ.get("UV_INDEX", "").split(),
        *os.environ.get("UV_EXTRA_INDEX_URL", "").split(),
    ]
    own = [
        each
        for each in config.get("index", ())
        if not each.get("default") and not each.get("explicit")
    ]
    return [
        *map(_named, listed),
        *map(_defined, own),
        *map(IndexAt, config.get("extra-index-url", ())),
    ]


def default_index(given: str, config: Mapping[str, Any]) -> IndexAt:
    """Its address is empty for the libraries' own default."""
    if chosen := given or os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        return _named(chosen)
    defined = (_defined(each) for each in config.get("index", ()) if each.get("default"))
    return next(defined, IndexAt(config.get("index-url") or os.environ.get("PIP_INDEX_URL", "")))


def _tables() -> Iterator[tuple[Path, dict[str, Any]]]:
    """The nearest first: the project's, the user's, the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen).parent, _read(Path(chosen))
        return
    if _is_on("UV_NO_CONFIG"):
        return
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "uv.toml").is_file():
            yield folder, _read(folder / "uv.toml")
            break
        with contextlib.suppress(InputError, LookupError, TypeError):  # uv passes over it too
            yield folder, _read(folder / "pyproject.toml")["tool"]["uv"]
            break
    user = [os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")]
    system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    for homes in (user, [] if _is_on("UV_NO_SYSTEM_CONFIG") else system):
        for path in [p for home in homes if os.path.isfile(p := Path(home, "uv", "uv.toml"))][:1]:
            yield path.parent, _read(path)


def _read(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in {"1", "true", "yes", "on"}


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """A relative path is relative to the file that holds it."""
    if isinstance(value, list):
        return [_anchored(key, each, folder) for each in value]
    if key == "index":
        if not isinstance(value, dict) or not isinstance(value.get("url"), str):
            raise InputError(f"uv's settings in {folder} hold an index with no url; correct them")
        return value | {"url": _address(value["url"], folder)}
    return _address(value, folder) if key.endswith(("-url", "find-links")) else value


def _address(text: str, folder: Path) -> str:
    return text if urlsplit(text).scheme else (folder / text).resolve().as_uri()


def _named(text: str) -> IndexAt:
    named = re.fullmatch(r"([\w.-]+)=(.+)", text)
    url = named[2] if named else text
    return IndexAt(_address(url, Path()) if os.path.isdir(url) else url, named[1] if named else "")


def _defined(table: Mapping[str, Any]) -> IndexAt:
    codes = tuple(table.get("ignore-error-codes", ()))
    return IndexAt(table["url"], table.get("name", ""), codes, table.get("format") == "flat")
