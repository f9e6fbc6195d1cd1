"""Write the page that shows models against releases."""

from collections.abc import Sequence
from functools import partial

from matrix.grid.cells import Cell, Results
from matrix.grid.models import blockers, by_model, runtime_results
from matrix.grid.reader import Reader
from matrix.render import runtimes
from matrix.site.output import Output, operator_path
from matrix.site.suite_pages import SupportPage


def write_models(
    out: Output, reader: Reader, published: Sequence[Results], suites: Sequence[SupportPage]
) -> None:
    def operator_page(cell: Cell, operator: str) -> str:
        """Return the operator's page in a suite for the model's format and back end, or ""."""
        format = "torch" if "torch" in cell.repro.packages else "onnx"
        for support in (page.support for page in suites):
            suite = support.suite
            fits = suite.package == cell.repro.package and support.traits.cases_from in {"", format}
            name = operator.partition(".")[0]  # This drops torch's overload suffix.
            if fits and name in support.operators:
                return operator_path(support.suite, name)
        return ""

    out.page(
        "models.html",
        "models.html",
        models=by_model(
            each for r in published if r.subject.traits.model for each in runtime_results(reader, r)
        ),
        runtimes=runtimes,
        blockers=partial(blockers, reader),
        operator_page=operator_page,
    )
