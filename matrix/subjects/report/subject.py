"""Load a bug report as a script. If it holds several scripts, choose one by the evidence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from matrix.core.utils.text import joined, one_line, plural
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.judge.verdict import Judgement
from matrix.subjects.report.candidates import Candidate
from matrix.subjects.report.packages import Given
from matrix.subjects.report.report import Report
from matrix.subjects.script.header import as_untrusted
from matrix.subjects.script.loading import is_script
from matrix.subjects.script.shims import Shims
from matrix.subjects.script.subject import from_draft

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader

KINDS: dict[str, type[Subject]] = {}

_MOST_TRIED = 8


def load(argument: str, loader: "Loader") -> list[Subject] | None:
    path, text = loader.read(argument)
    return None if is_script(path, text) else [_choose(Report(text, path), loader)]


def _choose(report: Report, loader: "Loader") -> Subject:
    scripts = report.scripts
    if loader.block:
        if not 0 < loader.block <= len(scripts):
            raise _ask_for_a_block(report, f"none is number {loader.block}", {})
        return _subject(report, scripts[loader.block - 1], loader)
    if report.is_unambiguous:
        return _subject(report, scripts[0], loader)
    if report.shown_failing:
        return _subject(
            report, report.shown_failing, loader, "the report shows it giving what it quotes"
        )
    return _choose_by_running(report, loader)


def _choose_by_running(report: Report, loader: "Loader") -> Subject:
    """Run every script on the reported versions, and return the one that gives the quoted failure.

    A script that only extends one which already shows the bug does not count as a second match.
    """
    if not report.facts.quotes_a_symptom or len(report.scripts) > _MOST_TRIED:
        raise _ask_for_a_block(report, "nothing tells which shows the bug", {})
    results, reproducing = {}, []
    for number, script in enumerate(report.scripts, start=1):
        try:
            where, judgement = _run(_subject(report, script, loader), loader)
        except InputError as error:
            results[number] = f"cannot run: {error}"
            continue
        if judgement.verdict == "bug":
            results[number] = f"on {where}, the quoted failure"
            reproducing.append((script, where))
        else:
            results[number] = f"on {where}, {judgement.summary or 'passes'}"
    if not reproducing:
        raise _ask_for_a_block(report, "none gives the quoted failure", results)
    first, where = reproducing[0]
    if not all(script.code.startswith(first.code) for script, _ in reproducing):
        raise _ask_for_a_block(report, "several give the quoted failure", results)
    return _subject(
        report, first, loader, f"it is the one that gives the quoted failure on {where}"
    )


def _run(subject: Subject, loader: "Loader") -> tuple[str, Judgement]:
    """Run a script where its bug is known to show. Return that release and the judgement."""
    repro = subject.repro
    (observed,) = loader.session.job_runner.probe([(subject.job(), loader.failing(repro))])
    trial = observed.judge(subject.rules())
    version = trial.labelled.get(repro.package)
    return f"{repro.package} {version}" if version else "this machine", trial.judgement


def _subject(report: Report, chosen: Candidate, loader: "Loader", why: str = "") -> Subject:
    given = Given(
        package=loader.package,
        packages=loader.all_packages,
        pinned=loader.pins.keys() - {loader.package},
        infer=loader.infer,
        shims=Shims(ours=not loader.no_shim, files=loader.shim or ()),
    )
    draft = report.draft(chosen, given)
    draft.code = as_untrusted(draft.code, str(report.path))
    if why:
        draft.notes[0] += f", out of {plural(len(report.scripts), 'script')}: {why}"
    subject = from_draft(report.path, draft, loader)
    return loader.finish(replace(subject, known_to_fail=True, inferred=loader.infer))


def _ask_for_a_block(report: Report, why: str, results: Mapping[int, str]) -> InputError:
    """Return an error that lists the scripts, and asks the user to choose with --block."""
    count = plural(len(report.scripts), "script")
    error = InputError(f"{report.path} holds {count}, and {why}; choose one with --block N")
    for number, script in enumerate(report.scripts[:20], start=1):
        last = one_line(script.code.strip().rpartition("\n")[2])[:60]
        result = one_line(results.get(number, "not valid Python" if script.broken else ""))
        error.add_note(joined(f"{number}. {script.place}, ending in `{last}`", result, by=": "))
    return error
