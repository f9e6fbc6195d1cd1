"""Manage the site's folder: name files, render templates, and remove an earlier render's files."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import msgspec
from markupsafe import Markup

from matrix.core import ecosystem
from matrix.core.findings import Comparison
from matrix.core.repro import Repro
from matrix.core.utils.files import digest, shipped
from matrix.core.utils.text import plural
from matrix.core.versions import format_versions, system_name
from matrix.errors import InputError
from matrix.grid.cells import Cell, View
from matrix.judge.outcome import OUTCOMES
from matrix.render import measures, wording
from matrix.render.export import instant
from matrix.render.logs import printable

T = TypeVar("T")

CELLS_PER_PAGE = 5_000
"""The most cells on one page. With a link and a summary each, they stay well under 2 MB."""

_MANIFEST = ".stackmatrix-files"
_TOP_NAMES = frozenset(
    {
        *("assets", "badges", "data", "locks", "operators", "releases", "repros", "runs", "source"),
        "projects",
        "comparisons",
        *("data.html", "index.html", "models.html", "operators.html", "stack.html", "upgrade.html"),
        *("feed.xml", "requirements.txt"),
    }
)


@cache
def slug(text: str) -> str:
    """Return a file name that is unique to the text, even on a case-insensitive file system."""
    safe = re.sub(r"[^a-z0-9_.-]+", "-", text.lower()).strip(".-")[:60]
    return safe if safe == text and "--" not in text else f"{safe}--{digest(text)[:8]}"


def repro_path(repro: Repro) -> str:
    return f"repros/{slug(repro.name)}.html"


def operator_path(suite: Repro, operator: str) -> str:
    return f"operators/{slug(suite.name)}/{slug(operator)}.html"


def page_of(cell: Cell) -> str:
    """Return the page of a cell's bug, or of its operator."""
    return operator_path(cell.repro, cell.operator) if cell.outcome else repro_path(cell.repro)


def comparison_path(comparison: Comparison) -> str:
    parts = (
        comparison.package,
        comparison.old,
        comparison.new,
        comparison.platform,
        *comparison.only,
    )
    return f"comparisons/{slug('-'.join(parts))}.html"


def runtime_name(package: str) -> str:
    return ecosystem.DISPLAY_NAMES.get(package, package)


def release_path(package: str, version: str) -> str:
    return f"releases/{slug(f'{package}-{version}')}.html"


def day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))


def state_class(state: str) -> str:
    """Return a state's CSS class, which gives it its own symbol and border as well as a colour."""
    return state.replace(" ", "-")


def paged(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Split items into pages of `size`. There is always at least one page."""
    return [items[start : start + size] for start in range(0, len(items), size)] or [items]


def page_paths(first: str, count: int) -> list[str]:
    """Return the paths of `count` numbered pages, of which the first is `first`."""
    return [first, *(first.replace(".html", f"--{n}.html") for n in range(2, count + 1))]


class Output:
    """The site's folder, with its templates and a record of the files written to it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._claim_folder()
        self.written: set[str] = set()
        self._folders: set[Path] = set()
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(shipped("site") / "templates"),
            autoescape=True,
            auto_reload=False,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            finalize=_visible,
        )
        self.templates.globals.update(
            OUTCOMES=OUTCOMES, wording=wording, measures=measures, plural=plural
        )
        self.templates.filters.update(slug=slug, spell=format_versions, instant=instant, day=day)
        self.templates.globals.update(repro_path=repro_path, operator_path=operator_path)
        self.templates.globals.update(release_path=release_path, comparison_path=comparison_path)
        self.templates.filters.update(runtime=runtime_name, breakable=_breakable)
        self.templates.filters.update(state_class=state_class, mark=_mark, view=_view)

    def page(self, path: str, template: str, **values: Any) -> None:
        """Render a template to `path`."""
        root = "../" * path.count("/")
        self.write(
            path, self.templates.get_template(template).render(root=root, path=path, **values)
        )

    def write(self, path: str, content: str | bytes | Iterable[str]) -> None:
        target = self.folder / path
        if target.parent not in self._folders:
            target.parent.mkdir(parents=True, exist_ok=True)
            self._folders.add(target.parent)
        with target.open("wb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                file.writelines(map(str.encode, [content] if isinstance(content, str) else content))
        self.written.add(path)

    def script(self, path: str, function: str, *values: object) -> None:
        """Write data as a script that calls `function`, since a file:// page may not fetch."""
        self.write(path, b"%b(...%b);\n" % (function.encode(), msgspec.json.encode(values)))

    def size(self) -> int:
        """Return the total size in bytes of the files written."""
        return sum(os.path.getsize(f"{self.folder}/{path}") for path in self.written)

    def copy_assets(self) -> None:
        for asset in sorted((shipped("site") / "assets").iterdir()):
            self.write(f"assets/{asset.name}", asset.read_text(encoding="utf-8"))

    def finish(self) -> None:
        """Delete the files that only the last render wrote, and leave the user's files alone."""
        for path in self._last_render():
            if path not in self.written:
                (self.folder / path).unlink(missing_ok=True)
        self.write(_MANIFEST, "".join(f"{path}\n" for path in sorted(self.written)))

    def _claim_folder(self) -> None:
        """Refuse a folder in which a page or a download would replace a file of the user's."""
        manifest = self.folder / _MANIFEST
        if manifest.exists():
            return
        existing = os.listdir(self.folder) if self.folder.exists() else ()
        if clashes := _TOP_NAMES.intersection(existing):
            raise InputError(
                f"{self.folder / min(clashes)} is not from `matrix site`, "
                "which would overwrite it; "
                "move it, or name another folder with --out"
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        manifest.touch()  # This marks the folder as ours even if the render is interrupted.

    def _last_render(self) -> Iterator[str]:
        """Yield the paths that the last render wrote, except any that lead out of the folder."""
        manifest = self.folder / _MANIFEST
        for path in manifest.read_text(encoding="utf-8").split() if manifest.exists() else ():
            if not path.startswith("/") and ".." not in path.split("/"):
                yield path


def _visible(value: object) -> object:
    """Replace control characters in a string that a template is about to print."""
    return printable(value) if type(value) is str and not value.isprintable() else value


@cache
def _mark(state: str) -> Markup:
    return Markup('<span class="s {}">{}</span>').format(state_class(state), state)


def _view(view: View) -> str:
    """Describe a view in words that a visitor understands."""
    system, _, machine = view.platform.partition("-")
    return f"{system_name(system)} {machine}" + ", installed with today's dependencies" * (
        view.mode == "today"
    )


@cache
def _breakable(name: str) -> Markup:
    """Let a long name wrap after its underscores and dots, and not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[_./:])(?=\w)", printable(name)))
