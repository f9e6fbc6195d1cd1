"""Mask the parts of a script's output that vary between runs or only name a version. Pure."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from matrix.core.observation import Observation
from matrix.core.utils.text import plain
from matrix.core.versions import Versions, version_key
from matrix.judge.trial import Observed

LineKey = tuple[str, int]
"""A line with its numbers removed, and a count of such lines so far. Releases share the key."""
_NUMBER = re.compile(r"[\w.+-]*\d[\w.+-]*")
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{8,}\b")


@dataclass(frozen=True)
class Mask:
    """The parts of the output to ignore when releases are compared."""

    varying: frozenset[LineKey] = frozenset()
    """Lines that differ between two runs on some release."""
    versions: frozenset[tuple[LineKey, str]] = frozenset()
    """Lines that hold a package's version wherever they are printed, each with that package."""
    unordered: bool = False
    """Whether the order of the lines differs between runs."""

    @classmethod
    def of(cls, observed: Sequence[Observed]) -> "Mask":
        """Build a mask from the runs on several releases."""
        varying: set[LineKey] = set()
        unordered = False
        holds_version: dict[tuple[LineKey, str], bool] = {}
        packages = [_packages(each) for each in observed if each.observations]
        changing = {
            name for each in packages for name, v in each.items() if v != packages[0].get(name)
        }
        for each in (each for each in observed if each.observations):
            first, *others = (dict(_lines(run)) for run in each.observations)
            varying |= {place for other in others for place, _ in first.items() ^ other.items()}
            unordered |= any(list(first) != list(o) and first.keys() == o.keys() for o in others)
            patterns = {n: _version_pattern(v) for n, v in _packages(each).items() if n in changing}
            for at, name in product(first, changing):
                found = name in patterns and bool(patterns[name].search(first[at]))
                holds_version[at, name] = holds_version.get((at, name), True) and found
        return cls(
            frozenset(varying), frozenset(filter(holds_version.get, holds_version)), unordered
        )

    def stable_lines(self, observed: Observed) -> list[str]:
        """Return the masked lines, sorted if their order varies, as with sets or threads."""
        lines = list(self._masked(observed.observations[0], _packages(observed)))
        return sorted(lines) if self.unordered else lines

    def _masked(self, run: Observation, packages: Versions) -> Iterator[str]:
        for place, line in _lines(run):
            if place not in self.varying:
                for name in (name for at, name in self.versions if at == place):
                    line = _version_pattern(packages.get(name, "0")).sub("<version>", line, count=1)
                yield line


def _lines(run: Observation) -> Iterator[tuple[LineKey, str]]:
    """Yield the output's lines with their keys, and `<clock>` for a line with the run's time.

    A date or a minute stays the same over a few runs, so repeating a run would not reveal it.
    """
    instants = [
        read(t)
        for read in (time.localtime, time.gmtime)
        for t in (run.time - run.seconds, run.time)
    ]
    clocks = {time.strftime(form, each) for each in instants for form in ("%Y-%m-%d", "%H:%M")}
    counts: Counter[str] = Counter()
    for line in _ADDRESS.sub("<address>", plain(run.stdout)).splitlines():
        shape = " ".join(_NUMBER.sub("#", line).split())
        counts[shape] += 1
        yield (shape, counts[shape]), "<clock>" if any(each in line for each in clocks) else line


def _version_pattern(version: str) -> re.Pattern[str]:
    """Return a pattern for a version: in full, with a local label, as its base, or as a tuple.

    >>> bool(_version_pattern("2023.9.4").fullmatch("2023.09.4"))
    True
    """
    parsed = version_key(version)
    forms: Sequence[str] = [version, parsed.base_version, ", ".join(map(str, parsed.release))]
    padded = "|".join(re.escape(form).replace(r"\.", r"\.0?") for form in forms)
    return re.compile(rf"(\bv|(?<![\d.]))({padded})(\+[\w.]+)?(?!\.?\d)")


def _packages(observed: Observed) -> Versions:
    return observed.resolution.lock.packages if observed.resolution.lock else {}
