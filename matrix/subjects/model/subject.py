"""Load a model. It becomes a script that compares a back end's outputs with a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from matrix.core import ecosystem
from matrix.core.job import Job
from matrix.core.observation import Observation
from matrix.core.utils.text import joined
from matrix.engine.session import Options, Session
from matrix.engine.subject import Shrinker, Subject, Traits, shared_fields
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement, Rules
from matrix.search.answer import Answer
from matrix.subjects.model.entries import ModelEntry, entry_for_source, is_list, read_model_list
from matrix.subjects.model.files import is_model
from matrix.subjects.model.references import ModelPreparer, PreparedModel, model_flags
from matrix.subjects.model.shrinker import ModelShrinker
from matrix.subjects.model.subgraphs import explain_trial
from matrix.subjects.script.script import Script

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader


class ModelScript(Script):
    """The script that was generated for a model. The site offers it for download."""

    @cached_property
    def traits(self) -> Traits:
        return Traits(only_by_date=True, reference=self.repro.details["reference"])

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        return replace(super().job(arguments), prints_stages=True)

    def rules(self) -> Rules:
        return _ModelRules(repro=self.repro)

    def axes(self, packages: set[str], pinned: frozenset[str]) -> set[str]:
        """Vary only the back end and what the user pinned, since each run takes minutes."""
        return packages & {*pinned, self.repro.package}

    def describe(self, answer: Answer) -> Answer:
        return replace(super().describe(answer), reference=self.traits.reference)


@dataclass(frozen=True, kw_only=True)
class Model(ModelScript):
    """A model whose graph is available, so that it can be explained and shrunk."""

    prepared: PreparedModel | None
    """The model's files and reference outputs, or None if no reference can run it."""

    def explain(self, session: Session, trial: Trial) -> None:
        explain_trial(session, self.prepared, trial)

    def shrinker(self, session: Session, failing: Trial, *, guarded: bool) -> Shrinker:
        assert self.prepared  # Without a reference it has no bug to keep.
        return ModelShrinker(session, self.prepared, failing.resolution.request)


class _ModelRules(Rules):
    def judge_run(self, run: Observation) -> Judgement:
        """Judge the run like any script's, and prefix the summary with the stage that failed."""
        judged = super().judge_run(run)
        if judged.verdict not in {"bug", "other"} or judged.missing:
            return judged
        return msgspec.structs.replace(judged, summary=joined(run.stage, judged.summary, by=": "))


KINDS = {"model": ModelScript}


def load(argument: str, loader: "Loader") -> list[Subject] | None:
    """Return the models that a `--repro` argument names, or None if it names no model."""
    if not (entries := _entries(argument, loader.folder)):
        return None
    if loader.package not in {"", *ecosystem.BACK_ENDS}:
        choices = " or ".join(ecosystem.BACK_ENDS)
        raise InputError(f"--package {loader.package} runs no model; choose {choices}")
    preparer = ModelPreparer(loader.session, [*loader.packages, *loader.pins], loader.pins)
    return [_model(preparer.prepare(entry)) for entry in entries]


def refuse_several_models(argument: str, folder: Path) -> None:
    """Raise `InputError` if the argument is a list of more than one model."""
    if others := _entries(argument, folder)[1:]:
        raise InputError(f"{argument} lists several models; choose one, as in {others[0].origin}")


def refuse_unused_flags(options: Options, subjects: Sequence[Subject]) -> None:
    """Raise `InputError` if a model's flag was given but no subject is a model."""
    if (flags := model_flags(options)) and not any(isinstance(s, Model) for s in subjects):
        raise InputError(f"{flags[0]} is for a model, and --repro names none; leave it out")


def _entries(argument: str, folder: Path) -> list[ModelEntry]:
    if is_list(argument):
        return read_model_list(argument, folder)
    return [entry_for_source(argument)] if is_model(argument) else []


def _model(prepared: PreparedModel | Subject) -> Model:
    if isinstance(prepared, PreparedModel):
        return Model(**shared_fields(prepared.subject), prepared=prepared)
    return Model(**shared_fields(prepared), prepared=None)
