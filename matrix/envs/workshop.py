"""The parts of this package, wired to one cache and one set of sources."""

from pathlib import Path

from matrix.envs.budget import Disk
from matrix.envs.index import Index
from matrix.envs.install import Installer
from matrix.envs.resolve import Resolver
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv
from matrix.progress import Progress


class Workshop:
    def __init__(self, sources: Sources, cache: Path, budget: int, progress: Progress) -> None:
        uv = Uv(sources, cache)
        self.sources = sources
        self.cache = cache
        self.index = Index(sources, cache)
        self.disk = Disk(cache, uv, budget)
        self.resolver = Resolver(sources, self.index, uv)
        self.installer = Installer(sources, self.index, uv, self.disk, progress)
