"""What a script prints, without what varies by itself and without the versions it names. Pure."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matrix.core.observation import Observation
from matrix.core.utils.text import plain
from matrix.core.versions import Versions, version_key
from matrix.judge.trial import Observed

LineKey = tuple[str, int]
"""A line without its numbers, and how many such came before it. It is the same on any release."""
_NUMBER = re.compile(r"[\w.+-]*\d[\w.+-]*")
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{8,}\b")


@dataclass(frozen=True)
class Mask:
    varying: frozenset[LineKey] = frozenset()
    """Lines that differ between two runs on some release."""
    versions: frozenset[tuple[LineKey, str]] = frozenset()
    """Lines that hold a package's version on every release, each with that package."""
    unordered: bool = False

    @classmethod
    def of(cls, observed: Sequence[Observed]) -> "Mask":
        varying: set[LineKey] = set()
        unordered = False
        named: list[set[tuple[LineKey, str]]] = []
        packages = [_packages(each) for each in observed if each.observations]
        moving = {
            name for each in packages for name, v in each.items() if v != packages[0].get(name)
        }
        for each in (each for each in observed if each.observations):
            first, *others = (dict(_lines(run)) for run in each.observations)
            varying |= {place for other in others for place, _ in first.items() ^ other.items()}
            unordered |= any(list(first) != list(o) and first.keys() == o.keys() for o in others)
            patterns = {n: _spellings(v) for n, v in _packages(each).items() if n in moving}
            named.append(
                {(at, n) for n in patterns for at in first if patterns[n].search(first[at])}
            )
        return cls(
            frozenset(varying), frozenset(set.intersection(*named) if named else ()), unordered
        )

    def steady(self, observed: Observed) -> list[str]:
        """Lines that come in any order, as from a set or from threads, are put in one."""
        lines = list(self._masked(observed.observations[0], _packages(observed)))
        return sorted(lines) if self.unordered else lines

    def _masked(self, run: Observation, packages: Versions) -> Iterator[str]:
        for place, line in _lines(run):
            if place not in self.varying:
                for name in (name for at, name in self.versions if at == place):
                    line = _spellings(packages.get(name, "0")).sub("<version>", line, count=1)
                yield line


def _lines(run: Observation) -> Iterator[tuple[LineKey, str]]:
    """A date or a minute stays the same over a few runs, so the run's own are known as a clock."""
    instants = [
        read(t)
        for read in (time.localtime, time.gmtime)
        for t in (run.time - run.seconds, run.time)
    ]
    clocks = {time.strftime(form, each) for each in instants for form in ("%Y-%m-%d", "%H:%M")}
    seen: Counter[str] = Counter()
    for line in _ADDRESS.sub("<address>", plain(run.stdout)).splitlines():
        shape = " ".join(_NUMBER.sub("#", line).split())
        seen[shape] += 1
        yield (shape, seen[shape]), "<clock>" if any(each in line for each in clocks) else line


def _spellings(version: str) -> re.Pattern[str]:
    """As it is, with a build's label, without its ending, or as a tuple."""
    parsed = version_key(version)
    forms: Sequence[str] = [version, parsed.base_version, ", ".join(map(str, parsed.release))]
    return re.compile(rf"(?<![\d.])({'|'.join(map(re.escape, forms))})(\+[\w.]+)?(?!\.?\d)")


def _packages(observed: Observed) -> Versions:
    return observed.resolution.lock.packages if observed.resolution.lock else {}
