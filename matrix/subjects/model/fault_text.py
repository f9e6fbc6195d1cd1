"""Format a model's faulty nodes for the terminal and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich.text import Text

from matrix.core.findings import Explained, Node
from matrix.core.utils.text import one_line, plural
from matrix.core.versions import format_versions
from matrix.engine.subject import Subject
from matrix.judge.trial import Trial
from matrix.render.document import labelled
from matrix.render.logs import printable

_MAX_NODES_SHOWN = 3


def explanation_json(nodes: Sequence[Node]) -> str:
    return json.dumps(list(map(asdict, nodes)), indent=2)


def _groups_by_kind(
    explained: Explained,
) -> dict[tuple[str, tuple[str, ...]], list[tuple[Node, ...]]]:
    """Collect the groups of faulty nodes by outcome and operators, in order of discovery."""
    kinds: dict[tuple[str, tuple[str, ...]], list[tuple[Node, ...]]] = {}
    for group in explained.groups:
        kinds.setdefault((group[0].outcome, tuple(node.op for node in group)), []).append(group)
    return kinds


def faulty_operators(explained: Explained) -> str:
    """Return the faulty operators on one line.

    A long group is named after its last node, since that is where the failure shows.
    """
    kinds = (ops if len(ops) < 4 else ("...", ops[-1]) for _, ops in _groups_by_kind(explained))
    return ", ".join(dict.fromkeys(map(" + ".join, kinds)))


def explanation_lines(subject: Subject, trial: Trial, explained: Explained) -> Iterator[Text]:
    """Yield the lines that `matrix explain` prints."""
    where = f"{subject.repro.name} on {format_versions(trial.resolution.labelled_pins)}"
    yield Text(printable(f"{where}: {_headline(trial, explained)}"), "bold")
    for (outcome, operators), groups in _groups_by_kind(explained).items():
        count = plural(len(groups), "group" if operators[1:] else "node")
        together = ", which fail only together" if operators[1:] else ""
        yield Text()
        yield Text.assemble(
            (outcome, "bold red"), one_line(f": {' + '.join(operators)}{together}"), f" ({count})"
        )
        yield Text(f"  {groups[0][0].summary}")
        shown = groups[: 1 if operators[1:] else _MAX_NODES_SHOWN]
        yield from (Text(f"  at {one_line(node.node)}") for group in shown for node in group)
        if more := len(groups) - len(shown):
            yield Text(f"  and {more:,} more, which --json lists", "dim")
    yield Text()
    if explained.doubt:
        yield labelled("cannot tell", explained.doubt)
    elif explained.groups:
        yield labelled("the rest", "works, when it is fed the reference's values for these")
    yield labelled("reference", subject.traits.reference)
    yield from (labelled("note", note) for note in subject.notes)


def _headline(trial: Trial, explained: Explained) -> str:
    if trial.judgement.verdict == "pass":
        return "it works, so no node is at fault"
    if not explained.groups:
        return "cannot tell which node is at fault"
    count = sum(map(len, explained.groups))
    verb = "is" if count == 1 else "are"
    operators = faulty_operators(explained)
    return f"{count:,} of {plural(explained.nodes, 'node')} {verb} at fault: {operators}"
