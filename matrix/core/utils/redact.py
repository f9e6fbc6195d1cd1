"""Keep credentials and the user's paths out of results, logs and messages."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

HIDDEN = "***"
SHORTEST_SECRET = 6
"""The minimum length of a secret. A shorter string would also match innocent text."""

_SECRET_NAME = re.compile("TOKEN(?!IZ)|SECRET|PASS|KEY|CREDENTIAL|AUTH", re.IGNORECASE)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]{1,2000}@")
# These are the token formats of Hugging Face, GitHub, OpenAI and similar APIs, PyPI and AWS.
_TOKENS = re.compile(
    r"(?<![\w-])(hf_[A-Za-z0-9]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|sk-[\w-]{30,}"
    r"|pypi-[\w-]{50,}|AKIA[0-9A-Z]{16})"
)
_SETTING = re.compile(r"""([\w.-]{1,100})["']?[ \t]*[:=][ \t]*["']?([^\s"',;]+)""")
# In code only a constant in capitals counts, since `key = "weights"` is no secret.
_CONSTANT = re.compile(r"""\b([A-Z][A-Z0-9_]{2,100})["'\]]*[ \t]*[:=][ \t]*["']([^\s"']+)["']""")
_LARGEST_SETTINGS_FILE = 100_000


def redact(text: str, names: Mapping[str, str] | None = None) -> str:
    """Replace each key of `names` with its value, then hide credentials and the home path."""
    text = _TOKENS.sub(HIDDEN, _CREDENTIALS.sub(f"{HIDDEN}@", replace_all(text, names or {})))
    home = os.path.expanduser("~").rstrip("/")
    if len(home) > 1 and home in text:
        text = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text)
    return text


def replace_all(text: str, names: Mapping[str, str]) -> str:
    """Replace each key of `names` with its value, longest first."""
    for old in sorted(names, key=len, reverse=True):
        text = text.replace(old, names[old])
    return text


def suggests_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_in(file: Path) -> Iterator[str]:
    """Yield the likely secrets in a small file.

    These are the values of settings whose names suggest a secret, and the file's whole content if
    it is one word and the file's own name suggests a secret.
    """
    readable = os.path.isfile(file) and os.access(file, os.R_OK)
    if not readable or file.stat().st_size > _LARGEST_SETTINGS_FILE:
        return
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    setting = _CONSTANT if file.suffix.startswith(".py") else _SETTING
    values = [value for name, value in setting.findall(text) if suggests_a_secret(name)]
    if suggests_a_secret(file.name) and len(text.split()) == 1:
        values.append(text.strip())
    yield from (value for value in values if len(value) >= SHORTEST_SECRET)
