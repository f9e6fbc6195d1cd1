"""Run each source of cases on both builds. Every function yields batches of results."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from matrix.compare.builds import Pair, Trials
from matrix.compare.changes import SLOWER, Result
from matrix.core.observation import LIST_CASES
from matrix.core.utils.files import shipped
from matrix.core.utils.text import matches_any, plural
from matrix.core.versions import PLATFORM
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.judge.outcome import outcome_of
from matrix.judge.signature import summary
from matrix.subjects.loader import specialised
from matrix.subjects.model.back_end import BackEnd
from matrix.subjects.model.corpus import Corpus
from matrix.subjects.model.entries import read_model_list
from matrix.subjects.model.references import ModelPreparer
from matrix.subjects.model.scripts import small_repro
from matrix.subjects.model.standalone import standalone_scripts
from matrix.subjects.model.subject import model_subject
from matrix.subjects.script.loading import read_script, scripts_in

Batches = Iterator[list[Result]]
Scripts = Iterator[tuple[Subject, Sequence[str]]]

_PROBES = 6
"""The number of cases that show whether a build works at all, before thousands are tried."""
_LOADING_SECONDS = 120.0
TORCH_PREFIX = "torch."


def generated(pair: Pair, back_end: BackEnd, only: Sequence[str]) -> Batches:
    """Run the forms of ONNX's node tests and the chains, the most fruitful first."""
    corpus = Corpus(pair.session, back_end, only)
    pair.held["onnx"], suite = corpus.onnx, corpus.suite

    def scripts(result: Result) -> Scripts:
        runs = [side.observation for side in (result.old, result.new) if side.observation]
        limit = math.sqrt(math.prod(run.cpu_seconds + 0.5 for run in runs))
        seconds = limit if result.outcome == SLOWER else 0
        for source in corpus.sources(result.name):
            yield small_repro("", corpus.route, source, result.stage, seconds), source.operators

    def run(names: Sequence[str]) -> list[Trials]:
        jobs = (suite.job((corpus.argument(name),)) for name in names)
        return pair.run([(replace(job, loading=_LOADING_SECONDS), suite.rules()) for job in jobs])

    _refuse_unusable(pair, run(list(corpus.cases)[:_PROBES]))
    tiers = sorted({case.tier for case in corpus.cases.values()})
    for number, tier in enumerate(tiers, start=1):
        names = [name for name, case in corpus.cases.items() if case.tier == tier]
        pair.session.progress(f"ONNX, part {number} of {len(tiers)}: {plural(len(names), 'case')}")
        yield [
            _result(name, corpus.cases[name].operators, trials, back_end.unsupported, scripts)
            for name, trials in zip(names, run(names), strict=True)
        ]


def _refuse_unusable(pair: Pair, probes: Sequence[Trials]) -> None:
    """Raise `InputError` if a build cannot be installed, or the back end does not load with it."""
    for build, trials in zip(pair.builds, zip(*probes, strict=True), strict=False):
        runs = [trial.judgement.observation for trial in trials]
        if not any(run and run.stage for run in runs):
            why = summary(runs[0]) if runs[0] else trials[0].judgement.summary
            raise InputError(
                f"{pair.package} {build.label} cannot run a case ({why}); choose another build"
            )


def repros(pair: Pair, only: Sequence[str]) -> Batches:
    """Run the package's known repros: the user's, and the shipped ones."""
    folders = (shipped("repros"), pair.session.config.repros)
    paths = {path.name: path for folder in folders for path in scripts_in(folder)}
    subjects = [
        subject
        for subject in (specialised(read_script(path)) for path in paths.values())
        if subject.repro.package == pair.package
        and not (subject.traits.has_outcomes or subject.traits.measured)
        and not subject.repro.reported_elsewhere(PLATFORM)
        and matches_any(only, subject.repro.name)
    ]
    if subjects:
        pair.session.progress(f"known bugs: {plural(len(subjects), 'repro')}")
    yield [
        replace(_result(each.repro.name, (), trials, (), _itself(each)), is_repro=True)
        for each, trials in zip(
            subjects, pair.run([(s.job(), s.rules()) for s in subjects]), strict=True
        )
    ]


def torch_suite(pair: Pair, back_end: BackEnd, only: Sequence[str]) -> Batches:
    """Run torch's operator tests, if the back end has such a suite. Its names start `torch.`."""
    path = back_end.path.with_name(f"torch_ops{back_end.path.name}")
    # Listing the cases takes a download of gigabytes, so first see if a glob could match one.
    heads = [glob.lower().replace("?", "*").replace("[", "*").partition("*")[0] for glob in only]
    could_match = any(TORCH_PREFIX.startswith(h) or h.startswith(TORCH_PREFIX) for h in heads)
    if not path.exists() or (only and not could_match):
        return
    suite = specialised(read_script(path))
    (listings,) = pair.run([(suite.job(LIST_CASES), suite.rules())])
    listed = [run.cases if (run := each.judgement.observation) else {} for each in listings]
    if not all(listed):
        raise InputError(
            next(each.judgement.summary for each in listings if each.judgement.summary)
        )
    cases = {
        name: TORCH_PREFIX + operator
        for name, operator in listed[0].items()
        if name in listed[1] and matches_any(only, TORCH_PREFIX + name, TORCH_PREFIX + operator)
    }

    def scripts(result: Result) -> Scripts:
        case, new = result.name.removeprefix(TORCH_PREFIX), listings[1].resolution
        for script in standalone_scripts(pair.session, suite, case, new, result.stage):
            yield script, result.operators

    pair.session.progress(f"torch's operators: {plural(len(cases), 'case')}")
    trials = pair.run([(suite.job((name,)), suite.rules()) for name in cases])
    yield [
        _result(TORCH_PREFIX + name, (cases[name],), own, back_end.unsupported, scripts)
        for name, own in zip(cases, trials, strict=True)
    ]


def models(pair: Pair, back_end: BackEnd, only: Sequence[str]) -> Batches:
    """Run the public models, or those that the config lists for the schedule."""
    session = pair.session
    lists = session.config.models or ["models.toml"]
    entries = [entry for name in lists for entry in read_model_list(name, session.config.repros)]
    for entry in (entry for entry in entries if matches_any(only, entry.name)):
        session.progress(f"the model {entry.name}")
        model = model_subject(ModelPreparer(session, {}).prepare(entry, back_end))
        (trials,) = pair.run([(model.job(), model.rules())])

        def scripts(_: Result, model: Subject = model, trials: Trials = trials) -> Scripts:
            if pair.are_releases:
                shrinker = model.shrinker(session, trials[1], guarded=True)
                small = shrinker.smallest([trials[0].resolution.request])
                yield from [(small, ())] if isinstance(small, Subject) else ()
            yield model, ()

        result = _result(entry.name, (), trials, back_end.unsupported, scripts)
        yield [replace(result, is_repro=True)]


def _itself(subject: Subject) -> Callable[[Result], Scripts]:
    return lambda _: iter([(subject, ())])


def _result(
    name: str,
    operators: tuple[str, ...],
    trials: Trials,
    unsupported: Sequence[str],
    scripts: Callable[[Result], Scripts],
) -> Result:
    old, new = (trial.judgement for trial in trials)
    outcomes = outcome_of(old, unsupported), outcome_of(new, unsupported)
    return Result(
        name=name, operators=operators, old=old, new=new, outcomes=outcomes, scripts=scripts
    )
