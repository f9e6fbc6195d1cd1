"""Lay a comparison out as a document, as JSON, and as the text of an issue."""

import json
from collections.abc import Iterator, Sequence

import msgspec

from matrix.core.findings import Comparison, Regression
from matrix.core.utils.text import plural, some_of
from matrix.render.document import Aside, Block, Fact, Listing, Section, as_markdown

_SOURCES = {
    "onnx": "of ONNX's tests and their forms",
    "repros": "of the known bugs",
    "torch": "of torch's tests",
    "models": "of the models",
}


def headline(comparison: Comparison) -> str:
    builds = f"{comparison.package} {comparison.old} to {comparison.new}"
    cases = plural(sum(comparison.cases.values()), "case")
    if comparison.regressions:
        return f"{builds}: {plural(len(comparison.regressions), 'regression')} in {cases}"
    if comparison.unconfirmed:
        unsure = len(comparison.unconfirmed)
        return f"{builds}: no regression is confirmed in {cases}; cannot tell for {unsure}"
    return f"{builds}: nothing broke in {cases}"


def comparison_document(comparison: Comparison, paths: Sequence[str]) -> Iterator[Block]:
    """Yield the answer, each regression with the path of its script, and the rest."""
    yield Section(Fact("", headline(comparison), quoted=False), level=0)
    for number, (regression, path) in enumerate(zip(comparison.regressions, paths, strict=True), 1):
        facts = [*regression_facts(regression), Fact("script", path)]
        facts.append(Fact("issue", f"{path.removesuffix('.py')}.md"))
        yield Section(Fact("", f"{number}. {regression.title}"), facts)
        yield Listing(regression.script, "python", folded_under="The script")
    yield Section(facts=[Fact(label, text) for label, text in remarks(comparison)])


def regression_facts(regression: Regression) -> Iterator[Fact]:
    yield Fact("cases", f"{len(regression.cases)} failing: {some_of(regression.cases)}")
    yield Fact("failure", regression.failure)
    if commit := regression.commit:
        yield Fact("commit", f"{commit.sha[:10]} {commit.subject}")
        yield Fact("", f"proven: {commit.evidence}", quoted=False)
    yield from (Fact("note", note) for note in regression.notes)


def remarks(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Yield what else changed, what could not be told, and what was run."""
    if wrong := comparison.newly_wrong:
        count = plural(len(wrong), "case")
        yield (
            "now wrong",
            f"{count} went from an error to a wrong result: {some_of(wrong)}",
        )
    if comparison.fixed:
        yield "fixed", f"{plural(len(comparison.fixed), 'case')}: {some_of(comparison.fixed)}"
    by_reason: dict[str, list[str]] = {}
    for case, reason in comparison.unconfirmed.items():
        by_reason.setdefault(reason, []).append(case)
    for reason, cases in by_reason.items():
        yield "not counted", f"{some_of(cases)}: {reason}"
    counts = ", ".join(f"{count:,} {_SOURCES[name]}" for name, count in comparison.cases.items())
    only = f"; only {', '.join(comparison.only)}" if comparison.only else ""
    yield "ran", counts + only
    yield from (("note", note) for note in comparison.notes)


def issue_text(comparison: Comparison, regression: Regression) -> str:
    """Return a bug report in Markdown, ready to be read and filed."""
    package, old, new = comparison.package, comparison.old, comparison.new
    blocks: list[Block] = [
        Section(Fact("", f"{regression.title} (regression in {new})", quoted=False), level=0),
        Aside(
            f"This script passes on {package} {old} and fails on {new}, in "
            f"{regression.runs} fresh processes on each."
        ),
        Listing(regression.script, "python"),
        Aside("It is reduced from these test cases, whose own failure may read differently:"),
        Section(facts=list(regression_facts(regression))),
        Aside("Save the script as `repro.py`, and run:"),
        Listing("# passes\n{}\n# fails\n{}".format(*regression.commands), "sh"),
        Aside(f"Run on {comparison.platform}, on {comparison.cpu or 'the CPU'}."),
    ]
    return as_markdown(blocks) + "\n"


def comparison_json(comparison: Comparison, paths: Sequence[str]) -> str:
    document = msgspec.to_builtins(comparison)
    for regression, path in zip(document["regressions"], paths, strict=True):
        regression["repro"] = path
        del regression["script"]
    first = {"format": 1, "answer": headline(comparison)}
    counts = {"cases": sum(comparison.cases.values()), "sources": comparison.cases}
    return json.dumps(first | document | counts, indent=2)
