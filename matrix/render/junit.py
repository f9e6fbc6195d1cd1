"""Export cells as JUnit XML, which CI services show as test results."""

from collections.abc import Iterable
from itertools import groupby
from xml.etree import ElementTree

from matrix.core.utils.text import joined
from matrix.core.versions import format_versions
from matrix.grid.cells import Cell
from matrix.render.logs import error_text, printable

_TAGS = {"bug": "failure", "other": "error", "untestable": "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(cells: Iterable[Cell]) -> bytes:
    """Return XML with a test suite for each repro, and a test case for each of its cells."""
    root = ElementTree.Element("testsuites", name="stackmatrix")
    for name, group in groupby(cells, key=lambda cell: printable(cell.repro.name)):
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        suite.extend([_case(cell, name) for cell in group])
    for node in (root, *root):
        node.set("tests", str(len(node.findall(".//testcase"))))
        node.attrib |= {key: str(len(node.findall(f".//{tag}"))) for key, tag in _COUNTS.items()}
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _case(cell: Cell, repro: str) -> ElementTree.Element:
    setup, judgement = cell.setup, cell.judgement
    today = "as of today" if setup.view.mode == "today" else ""
    where = joined(
        format_versions(setup.pins),
        setup.variant,
        f"Python {setup.python}",
        setup.view.platform,
        today,
    )
    name = printable(f"{cell.case or repro} [{where}]")
    case = ElementTree.Element("testcase", classname=repro, name=name)
    if tag := _TAGS.get(judgement.verdict):
        result = ElementTree.SubElement(case, tag, message=printable(judgement.summary))
        if judgement.observation and tag != "skipped":
            result.text = error_text(judgement.observation)
    return case
