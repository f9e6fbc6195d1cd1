"""Find the name on the index of the repository that a report was posted in."""

import re

from packaging.utils import canonicalize_name

from matrix.core import ecosystem
from matrix.core.utils import syntax
from matrix.core.versions import PYTHON
from matrix.envs.environments import Environments
from matrix.envs.sdists import search_sdist
from matrix.errors import InputError, MachineError
from matrix.subjects.report.facts import Facts

_MOST_MODULES = 3


def published_name(facts: Facts, environments: Environments) -> str:
    """Return the package whose metadata links to the report's repository, or an empty string.

    The package with the repository's own name may be a stranger's: `Box` publishes `python-box`.
    """
    if not facts.home or facts.home in ecosystem.PACKAGES:
        return ""
    owner, repository = facts.link.split("/")[3:5]
    code = "\n".join(piece.code for piece in facts.complaint.pieces)
    imported = dict.fromkeys(re.findall(r"(?m)^\s*(?:from|import) (\w+)", code))
    modules = [m for m in imported if not syntax.is_standard(m) and m not in ecosystem.IMPORTS]
    stems = [facts.home, repository, *modules[:_MOST_MODULES]]
    names = (form.format(stem) for form in ("{}", "python-{}", "py{}") for stem in stems)
    link = rf"(?i)github\.com/{re.escape(owner)}/{re.escape(repository)}(?![\w-])"
    guesses = dict.fromkeys(map(canonicalize_name, names))
    return next((name for name in guesses if _links_to(link, name, environments)), "")


def _links_to(link: str, package: str, environments: Environments) -> bool:
    index = environments.index
    try:
        newest = index.latest(package, PYTHON)
    except InputError:
        return False
    except MachineError:
        if index.sources.offline:  # The cache does not record which names the index lacks.
            return False
        raise
    lines = search_sdist(index, environments.cache, package, newest, link)
    return any(file == "PKG-INFO" for file, _ in lines)
