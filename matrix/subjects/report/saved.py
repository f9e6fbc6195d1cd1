"""Find the files that a report provides: blocks to be saved, and what its scripts write."""

import re
from collections.abc import Sequence

from matrix.subjects.report.blocks import PROSE
from matrix.subjects.report.pieces import Piece

_NAME = r"(?<![\w./-])((?:\w[\w-]*/){0,3}\w[\w.-]{0,80}\.[A-Za-z]\w{0,9})\b"
_SAVING = re.compile(r"(?i)\b(sav|creat|content)")
_NAMING = re.compile(r"(?i)\b(put|writ|stor|call|nam|file|past|given|where|with)")
_RUNNING = re.compile(r"(?i)\b(gives?|get|prints?|fails?|error|output|raises?|run(ning)?)\b")
WRITING = re.compile(
    r"(?i)save|export|write|dump|download|retrieve|quantize|convert|_filepath|['\"]wb?['\"]"
)


def writes_input_of(earlier: str, later: str) -> bool:
    """Tell whether one script seems to write a file that another names, and does not write."""
    names = (set(re.findall(rf"""['"]{_NAME}['"]""", code)) for code in (earlier, later))
    writes = [bool(WRITING.search(code)) for code in (earlier, later)]
    return writes == [True, False] and bool(set.intersection(*names))


def saved_files(pieces: Sequence[Piece]) -> dict[str, Piece]:
    """Return the pieces to save, by file name. Only a name that other code uses counts."""
    files: dict[str, Piece] = {}
    code = [piece for piece in pieces if piece.code and not piece.broken]
    for piece in [each for each in pieces if each.block.language != PROSE]:
        others = [each.code for each in code if each is not piece]
        if used := [name for name in _names_for(piece) if _is_used(name, others)]:
            files.setdefault(used[0], piece)
    return files


def _names_for(piece: Piece) -> list[str]:
    """Return the file names that a piece's command, first comment or introduction gives it."""
    if piece.file:
        return [piece.file[0]] if re.fullmatch(_NAME, piece.file[0]) else []
    comment = re.match(rf"\s*#+ *(?:file: *)?{_NAME} *\n", piece.block.text[:200])
    names = [comment[1]] if comment else []
    intro = piece.block.intro
    only_names = not re.sub(_NAME, "", intro).strip("#*`: ")
    if (
        only_names
        or _SAVING.search(intro)
        or (_NAMING.search(intro) and not _RUNNING.search(intro))
    ):
        names += re.findall(_NAME, intro)
    return [name for name in names if name.endswith(".py") or not piece.imports]


def _is_used(name: str, code: Sequence[str]) -> bool:
    module = re.escape(name.removesuffix(".py").replace("/", "."))
    use = rf"(?m)^ *(import|from) {module}\b" if name.endswith(".py") else re.escape(name)
    return any(re.search(use, each) for each in code)
