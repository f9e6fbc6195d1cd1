"""Write every cell as JSON and CSV. Files that grow too large are offered only gzipped."""

import gzip
import shutil
from collections.abc import Sequence

from matrix.grid.cells import Cell
from matrix.render import export
from matrix.site.output import Output

JSON, CSV = PLAIN = ("data/results.json", "data/results.csv")
MOST_PLAIN = 100 * 10**6
"""The largest combined size, in bytes, at which the uncompressed files are kept."""


def write_data(out: Output, cells: Sequence[Cell]) -> None:
    """Write the data files and their gzipped copies.

    This may run in a forked process, so `offered` checks the disk to learn which files were kept.
    """
    out.write(JSON, export.json_lines(cells))
    out.write(CSV, export.csv_text(cells))
    files = [out.folder / path for path in PLAIN]
    too_large = sum(file.stat().st_size for file in files) > MOST_PLAIN
    for file in files:
        with file.open("rb") as plain, gzip.GzipFile(f"{file}.gz", "wb", 5, mtime=0) as packed:
            shutil.copyfileobj(plain, packed)
        if too_large:
            file.unlink()


def offered(out: Output) -> set[str]:
    """Return the paths of the data files that `write_data` left on disk."""
    return {f"{path}.gz" for path in PLAIN} | {p for p in PLAIN if (out.folder / p).exists()}
