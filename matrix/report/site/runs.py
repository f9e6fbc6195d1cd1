"""Where every cell leads: its error, log, platform, lock and the command that reruns it."""

import shlex
from collections.abc import Sequence

from markupsafe import Markup

from matrix.files import digest
from matrix.lock import as_pins
from matrix.report.cells import Cell
from matrix.report.logs import error_text, output_text
from matrix.report.site.output import Output, slug

_PAGE_CHARACTERS = 300_000
_LOG_CHARACTERS = 6_000


class Runs:
    def __init__(self, out: Output) -> None:
        self._out = out
        self._links: dict[object, str] = {}

    def link(self, cell: Cell) -> str:
        return self._links[cell.setting, cell.case]

    def write(self, cells: Sequence[Cell]) -> None:
        """The cells of one repro, as many to a page as fit."""
        render = self._out.templates.get_template("run.html").module.run  # type: ignore[attr-defined]
        repro = cells[0].repro
        pages: list[list[Markup]] = [[]]
        paths = [f"runs/{slug(repro.name)}--1.html"]
        filled = 0
        for cell in sorted(cells, key=lambda cell: cell.case or ""):
            if filled > _PAGE_CHARACTERS:
                pages.append([])
                paths.append(f"runs/{slug(repro.name)}--{len(pages)}.html")
                filled = 0
            setting, run = cell.setting, cell.judgement.observation
            anchor = (
                "c"
                + digest(
                    cell.case, setting.resolution.request.id, setting.lock and setting.lock.id
                )[:10]
            )
            self._links[setting, cell.case] = f"{paths[-1]}#{anchor}"
            if setting.lock and (lock := f"locks/{setting.lock.id}.txt") not in self._out.written:
                heading = f"# Python {setting.python} on {setting.view.platform}\n"
                self._out.write(lock, heading + setting.lock.requirements())
            error = error_text(run) if run else ""
            log = output_text(run, _LOG_CHARACTERS) if run else ""
            pages[-1].append(render(cell, anchor, error, log, rerun_command(cell)))
            filled += len(pages[-1][-1])
        for path, page in zip(paths, pages, strict=True):
            self._out.page(path, "runs.html", repro=repro, runs=page)


def rerun_command(cell: Cell) -> str:
    """With uv alone and the cell's lock file, or with stackmatrix where there is no lock."""
    repro, setting = cell.repro, cell.setting
    if not setting.lock:
        pins = [*as_pins(setting.pins), f"python=={setting.python}"]
        words = ["matrix", "run", f"--repro={repro.origin}", *(f"--pin={pin}" for pin in pins)]
        return shlex.join(words + ["--today"] * (setting.view.mode == "today"))
    script = repro.origin if repro.origin.endswith(".py") else f"{slug(repro.name)}.py"
    words = ["uv", "run", "--no-project", "--python", setting.python]
    words += [
        "--with-requirements",
        f"{setting.lock.id}.txt",
        "python",
        *["-m", "pytest"] * repro.pytest,
    ]
    return shlex.join(
        [*words, f"./{script}" if script[0] == "-" else script, *repro.arguments(cell.case)]
    )
