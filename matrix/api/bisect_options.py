"""The options of `bisect`. Each field matches the flag of the same name, except as in `_FLAGS`."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

from packaging.requirements import Requirement

from matrix.builds.narrowing import Narrowing
from matrix.core.config import axis_version, positive
from matrix.core.repro import Repro
from matrix.core.utils.redact import redact
from matrix.core.utils.toml_tables import checked_pattern
from matrix.core.versions import package_name, parse_version, version_key
from matrix.engine.session import Options, texts
from matrix.errors import InputError
from matrix.subjects.project.projects import split_paths

_RANGE = ("package", "good", "bad", "first", "last", "requirements", "all", "today")
"""The options that choose releases, and so conflict with --good-env and --bad-env."""
_FLAGS = {"first": "--from", "last": "--to", "requirements": "--with", "refs": "--ref"}


@dataclass(frozen=True, kw_only=True)
class BisectOptions:
    repro: str | None = None
    package: str | None = None
    good: str | None = None
    bad: str | None = None
    first: str | None = None
    last: str | None = None
    requirements: tuple[str, ...] = ()
    all: bool = False
    today: bool = False
    case: str | None = None
    match: str | None = None
    fail_if_output: str | None = None
    timeout: float | None = None
    repeat: int | None = None
    measure: str | None = None
    higher_is_better: bool = False
    count_imports: bool = False
    threshold: float | None = None
    python: str | None = None
    pre: bool = False
    good_env: Path | None = None
    bad_env: Path | None = None
    block: int | None = None
    shim: tuple[Path, ...] | None = None
    """The user's shim files. An empty tuple applies only the built-in shims to a script file."""
    no_shim: bool = False
    git: Path | None = None
    tries: int | None = None
    build: bool = False
    build_command: str | None = None
    refs: tuple[str, ...] = ()
    nightly: bool = False
    command: tuple[str, ...] = ()

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple["BisectOptions", Options]:
        """Split the keywords of `bisect` into these options and the ones common to all commands."""
        names = {field.name for field in fields(cls)}
        own = {key: value for key, value in keywords.items() if key in names}
        own |= {key: texts(own.get(key)) for key in ("requirements", "command", "refs")}
        own |= {key: Path(own[key]) for key in ("good_env", "bad_env", "git") if own.get(key)}
        if own.get("shim") is not None:
            own["shim"] = tuple(map(Path, texts(own["shim"])))
        shared = {key: value for key, value in keywords.items() if key not in names}
        return cls(**own).checked(), cast(Options, shared)

    def checked(self) -> "BisectOptions":
        """Validate the options, and return them with versions and names normalised."""
        if bool(self.repro) == any(self.command[:1]):
            raise InputError("give either --repro FILE, or --package NAME and a command after `--`")
        if bool(self.good_env) != bool(self.bad_env):
            raise InputError("--good-env and --bad-env go together; give both")
        ranges = replace(self, requirements=tuple(map(str, self.parsed_requirements)))
        if self.good_env and (clash := [_flag(key) for key in _RANGE if getattr(ranges, key)]):
            raise InputError(
                f"{clash[0]} cannot go with --good-env, as the files decide; leave it out"
            )
        if self.command and not self.package and not self.good_env:
            raise InputError("a command needs --package NAME, the package whose releases to search")
        good, bad, first, last = (
            getattr(self, key) and parse_version(str(getattr(self, key)), _flag(key))
            for key in ("good", "bad", "first", "last")
        )
        if good and bad and version_key(good) == version_key(bad):
            raise InputError(f"--good and --bad are both {good}; name two releases")
        if first and last and version_key(first) > version_key(last):
            raise InputError(f"the range is empty: --from {first} is after --to {last}; swap them")
        needing_git = [
            key for key in ("tries", "build", "build_command", "refs") if getattr(self, key)
        ]
        if needing_git and not self.git:
            raise InputError(
                f"{_flag(needing_git[0])} needs --git PATH, a clone of the package's repository"
            )
        positive(self.tries, "--tries")
        checked_pattern(self.match or "", "--match")
        checked_pattern(self.fail_if_output or "", "--fail-if-output")
        positive(self.block, "--block")
        positive(self.repeat, "--repeat", 10_000)
        positive(self.timeout, "--timeout", 10**6)
        package = self.package and package_name(self.package, "--package")
        return replace(self, package=package, good=good, bad=bad, first=first, last=last)

    @property
    def parsed_requirements(self) -> list[Requirement]:
        return split_paths(self.requirements)[1]

    @property
    def narrowing(self) -> Narrowing:
        return Narrowing(**{field.name: getattr(self, field.name) for field in fields(Narrowing)})

    def python_for(self, repro: Repro) -> str:
        return axis_version("python", self.python or repro.default_python(), "--python")

    @property
    def makes_cells(self) -> bool:
        """True if this search's runs also count as cells of the stored grid."""
        return not self.command and not self.good_env and self.shim is None

    @property
    def projects(self) -> list[str]:
        return split_paths(self.requirements)[0]

    def as_command(self, more: Iterable[str]) -> str:
        """Return the equivalent command line plus the flags in `more`, without local paths."""
        words = ["bisect"]
        for key, given in vars(self).items():
            if key == "command" or not given:
                continue
            for value in given if isinstance(given, tuple) else [given]:
                local = isinstance(value, Path) and (value.exists() or ":" not in str(value))
                text = (value.name or ".") if local else str(value)
                if value is True:
                    words.append(_flag(key))
                elif text[0] == "-" and text[1:]:  # argparse would take the value for a flag.
                    words.append(f"{_flag(key)}={text}")
                else:
                    words += [_flag(key), text]
        if self.shim == ():
            words.append("--shim")
        words += [*more, "--", *self.command] if self.command else more
        return redact(shlex.join(words))


def _flag(key: str) -> str:
    return _FLAGS.get(key, f"--{key.replace('_', '-')}")
