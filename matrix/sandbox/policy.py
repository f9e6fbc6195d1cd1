"""What a sandboxed process may read and write, whichever mechanism enforces it."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

_LINUX = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys")
_MACOS = (
    *("/usr", "/bin", "/sbin", "/System", "/Library/Apple", "/Library/Developer"),
    *("/Library/Frameworks", "/Applications/Xcode.app", "/opt/homebrew", "/private/var/db"),
)
# The rest of /etc stays closed, because it may hold the credentials of an index or a proxy.
_SETTINGS = (
    *("alternatives", "bash.bashrc", "fonts", "gai.conf", "group", "host.conf", "hosts"),
    *("inputrc", "ld.so.*", "locale.alias", "localtime", "mime.types", "nsswitch.conf", "passwd"),
    *("protocols", "python3*", "services", "ssl/certs", "ssl/openssl.cnf", "terminfo", "timezone"),
    *("*-release", "*_version", "apache2/mime.types", "httpd/conf/mime.types", "crypto-policies"),
)


def system_paths() -> list[Path]:
    """Return the parts of the operating system that every sandboxed process may read."""
    settings = (path for pattern in _SETTINGS for path in Path("/etc").glob(pattern))
    return [*map(Path, _MACOS if sys.platform == "darwin" else _LINUX), *settings]


@dataclass(frozen=True, kw_only=True)
class Policy:
    writable: tuple[Path, ...]
    readable: tuple[Path, ...] = ()
    """Files and folders that may be read, besides the system's."""

    @property
    def all_readable(self) -> list[Path]:
        return [path for path in (*system_paths(), *self.readable) if os.path.exists(path)]

    def usable_path(self, search_path: str) -> str:
        """Return a `PATH` without the folders that the sandbox closes, and with the system's."""
        allowed = [*self.all_readable, *self.writable]
        folders = dict.fromkeys([*search_path.split(os.pathsep), *os.defpath.split(os.pathsep)])
        return os.pathsep.join(f for f in folders if any(map(Path(f).is_relative_to, allowed)))
