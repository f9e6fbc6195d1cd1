"""`matrix explain`: find the nodes of a model that a back end fails on."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from rich.text import Text

from matrix.api.pinned import first_trial, load_pinned
from matrix.core.config import positive
from matrix.core.findings import Explained, Node
from matrix.engine.session import Options, Session, StrPath
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.subjects.model.fault_text import explanation_json, explanation_lines
from matrix.subjects.model.faults import LATER_SECONDS
from matrix.subjects.model.subgraphs import explain_trial
from matrix.subjects.model.subject import Model


class Explanation:
    """The faulty nodes of a model. `str()` gives what the command prints."""

    def __init__(self, subject: Subject, trial: Trial, explained: Explained) -> None:
        self._shown = subject, trial, explained
        self.nodes: tuple[Node, ...] = tuple(node for group in explained.groups for node in group)
        self.doubt: str = explained.doubt
        """A failure for which no node could be blamed, and the reason."""

    def json(self) -> str:
        return explanation_json(self.nodes)

    def __rich__(self) -> Text:
        return Text("\n").join(explanation_lines(*self._shown))

    def __str__(self) -> str:
        return self.__rich__().plain


def explain(
    repro: StrPath,
    *,
    pins: Mapping[str, str | Sequence[str]],
    seconds: float = LATER_SECONDS,
    **options: Unpack[Options],
) -> Explanation:
    """Find the nodes of a model that are at fault on the pinned back end."""
    positive(seconds, "--seconds")
    with Session(options) as session:
        model, request = load_pinned(session, repro, pins)
        if not isinstance(model, Model):
            raise InputError(f"{repro} is no model; `matrix shrink` cuts a script down")
        trial = first_trial(session, model, request)
        return Explanation(model, trial, explain_trial(session, model.prepared, trial, seconds))
