"""Show what a patch fixes and what it breaks, in the terminal and as JSON."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from matrix.builds.patch_comparison import PatchComparison
from matrix.core.utils.text import plural
from matrix.core.versions import format_versions
from matrix.render.columns import columns
from matrix.render.document import labelled
from matrix.render.logs import printable

_STYLES = {"broke": "bold red", "fixed": "bold green", "changed": "bold yellow"}


def tried_json(fixed: Any, broke: Any, changed: Any, untestable: Any) -> str:
    lists = {"fixed": fixed, "broke": broke, "changed": changed, "untestable": untestable}
    return json.dumps(lists, indent=2)


def tried_lines(
    name: str, pairs: Sequence[PatchComparison], notes: Sequence[str]
) -> Iterator[Text]:
    """Yield a headline for the patch, the cells that it changes, and the notes."""
    by_kind = {kind: [pair for pair in pairs if pair.kind == kind] for kind in _STYLES}
    counts = {kind: len(group) or "none" for kind, group in by_kind.items()}
    other = f", and changes {counts['changed']} in another way" if by_kind["changed"] else ""
    effect = f"it fixes {counts['fixed']} and breaks {counts['broke']}{other}"
    if untestable := [pair for pair in pairs if pair.untestable]:
        by_kind["untestable"] = untestable
        effect += f"; {len(untestable)} could not be tested"
    yield Text(printable(f"{name}: of {plural(len(pairs), 'cell')}, {effect}"), "bold")
    for kind in [kind for kind in by_kind if by_kind[kind]]:
        yield Text()
        yield Text(kind, _STYLES.get(kind, "bold"))
        rows = (
            [printable(p.plain.label), format_versions(p.plain.setup.pins), _how(p)]
            for p in by_kind[kind]
        )
        yield from columns(rows, indent=2)
    if notes:
        yield Text()
        yield from (labelled("note", printable(note)) for note in notes)


def _how(pair: PatchComparison) -> str:
    """Describe how the patch changed a cell, or why the cell could not be tested."""
    old, new = pair.plain.judgement, pair.patched.judgement
    if pair.untestable:
        return new.summary if new.verdict == "untestable" else old.summary
    return f"was {old.summary}" if new.verdict == "pass" else f"now {new.summary}"
