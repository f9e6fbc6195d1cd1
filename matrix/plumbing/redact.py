"""Keep credentials and the user's paths out of results, logs and messages."""

import os
import re
from collections.abc import Mapping

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]{1,2000}@")


def redact(text: str, names: Mapping[str, str] | None = None) -> str:
    """Replace each key of `names` with its value, longest first, then credentials and home."""
    for secret, name in sorted((names or {}).items(), key=lambda item: -len(item[0])):
        text = text.replace(secret, name)
    text = _CREDENTIALS.sub("***@", text)
    home = os.path.expanduser("~").rstrip("/")
    if len(home) > 1 and home in text:
        text = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text)
    return text
