"""Load a model. It becomes a script that compares a back end's outputs with a reference's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from matrix.core.job import Job
from matrix.core.observation import Observation
from matrix.core.utils.text import joined
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Options, Session
from matrix.engine.subject import Shrinker, Subject, Traits, shared_fields
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement, Rules
from matrix.search.answer import Answer
from matrix.search.bisection import Plan, bisect
from matrix.subjects.model.back_end import MODULE, BackEnd, BackEnds
from matrix.subjects.model.entries import ModelEntry, entry_for_source, is_list, read_model_list
from matrix.subjects.model.files import is_model
from matrix.subjects.model.references import ModelPreparer, PreparedModel, model_flags
from matrix.subjects.model.scripts import OPERATOR_SUITE, operator_suite
from matrix.subjects.model.shrinker import ModelShrinker
from matrix.subjects.model.subgraphs import explain_trial
from matrix.subjects.script.loading import read_script
from matrix.subjects.script.script import Script
from matrix.subjects.script.suite import Suite

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader


class ModelScript(Script):
    """The script that was generated for a model. The site offers it for download."""

    @cached_property
    def traits(self) -> Traits:
        details = self.repro.details
        model = details.get("model") or self.repro.name.removesuffix(f"-{self.repro.package}")
        return Traits(only_by_date=True, reference=details["reference"], model=model)

    def largest_error(self, run: Observation | None) -> float | None:
        printed = re.search(r"(?m)^largest difference: (\S+)$", run.stderr if run else "")
        return float(printed[1]) if printed else None

    def search_releases(self, runner: SubjectRunner, plan: Plan) -> Answer:
        return bisect(runner.search(), plan)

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
    """Return what a `--repro` argument names on each back end, or None if that is no model."""
    entries = _entries(argument, loader.folder)
    if not entries and argument != OPERATOR_SUITE:
        return None
    session, known = loader.session, BackEnds(loader.session)
    named = known.among([*known.own, *loader.packages, *loader.pins])
    chosen = [known.of(loader.package)] if loader.package else named
    chosen = chosen or known.among([*(e.package for e in entries), *session.config.axes])[:1]
    if not chosen:
        raise InputError(
            f"{argument} needs a back end; name or pin one of {', '.join(known.packages)}, "
            "or give --backend FILE"
        )
    if not entries:
        return [_operator_suite(each, known) for each in chosen]
    preparer = ModelPreparer(session, loader.pins)
    return [model_subject(preparer.prepare(entry, each)) for entry in entries for each in chosen]


def _operator_suite(back_end: BackEnd, known: BackEnds) -> Subject:
    if back_end.package in known.own:
        return operator_suite(back_end)
    suite = read_script(back_end.path.with_name(f"{OPERATOR_SUITE}{back_end.path.name}"))
    return Suite(**shared_fields(suite))


def refuse_several_models(argument: str, folder: Path) -> None:
    """Raise `InputError` if the argument is a list of more than one model."""
    if others := _entries(argument, folder)[1:]:
        raise InputError(f"{argument} lists several models; choose one, as in {others[0].origin}")


def refuse_unused_flags(options: Options, subjects: Sequence[Subject]) -> None:
    """Raise `InputError` if a model's flag was given but no subject is a model."""
    if (flags := model_flags(options)) and not any(isinstance(s, Model) for s in subjects):
        raise InputError(f"{flags[0]} is for a model, and --repro names none; leave it out")
    if options.get("backend") and not any(
        MODULE in s.files.beside or isinstance(s, Model) for s in subjects
    ):
        raise InputError(f"--backend is for a model, or for --repro {OPERATOR_SUITE}; name one")


def _entries(argument: str, folder: Path) -> list[ModelEntry]:
    if is_list(argument):
        return read_model_list(argument, folder)
    return [entry_for_source(argument)] if is_model(argument) else []


def model_subject(prepared: PreparedModel | Subject) -> Model:
    if isinstance(prepared, PreparedModel):
        return Model(**shared_fields(prepared.subject), prepared=prepared)
    return Model(**shared_fields(prepared), prepared=None)
