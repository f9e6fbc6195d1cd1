"""Load a bug report as a script: get its code to run, and learn from the runs what its bug is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from matrix.core.utils.text import joined, one_line, plural
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.subjects.report.distributions import published_name
from matrix.subjects.report.reading import Reading
from matrix.subjects.report.report import Report
from matrix.subjects.script.loading import is_script

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader

KINDS: dict[str, type[Subject]] = {}

_MOST_TRIED = 8


def load(argument: str, loader: "Loader") -> list[Subject] | None:
    path, text = loader.read(argument)
    if is_script(path, text):
        return None
    home = partial(published_name, environments=loader.session.environments)
    return [_choose(Report(text, path, loader.package, home if loader.infer else None), loader)]


def _choose(report: Report, loader: "Loader") -> Subject:
    scripts = report.scripts
    if loader.block and not 0 < loader.block <= len(scripts):
        raise _ask_for_a_block(report, f"none is number {loader.block}", {})
    if loader.block or all(each.broken for each in scripts[1:]):
        return _only(Reading(report, scripts[(loader.block or 1) - 1], loader))
    if len(scripts) > _MOST_TRIED:
        raise _ask_for_a_block(report, "that is too many to try", {})
    return _by_evidence(report, [Reading(report, each, loader) for each in scripts])


def _only(reading: Reading) -> Subject:
    if not reading.finds_quoted_symptom():
        reading.finds_described_behaviour()
    return reading.final_subject()


def _by_evidence(report: Report, readings: Sequence[Reading]) -> Subject:
    """Return the first script that gives what the report quotes, or the only one that fits it."""
    results, runnable = {}, []
    for number, reading in enumerate(readings, start=1):
        try:
            if not reading.finds_quoted_symptom():
                runnable.append(reading)
            elif reading.changes or not report.complaint.examples_differ:
                return _chosen(reading, f"it gives the quoted failure on {reading.place}")
            results[number] = reading.result
        except InputError as error:
            results[number] = f"cannot run: {error}"
    fitting = [each for each in runnable if each.finds_described_behaviour()]
    fitting = _without_controls(fitting, readings)
    fitting = [each for each in fitting if not each.script.is_alternative] or fitting
    title = report.complaint.title
    fitting = [each for each in fitting if f"`{each.script.last_line}`" in title] or fitting
    # A script that only adds lines to the first, or leaves some out, is no second choice.
    lines = [set(filter(str.strip, each.script.code.split("\n"))) for each in fitting]
    nested = all(own <= lines[0] or own >= lines[0] for own in lines)
    # Nor is one that has the bug on the same releases, or fails with the same error.
    agree = all(each.changes and each.with_the_bug == fitting[0].with_the_bug for each in fitting)
    fail_alike = all(each.failure and each.failure == fitting[0].failure for each in fitting)
    if fitting and (nested or agree or fail_alike):
        return _chosen(fitting[0], "it behaves as the report says")
    changing = [each for each in runnable if each.changes and not each.script.is_alternative]
    if len(changing) == 1 and not (fitting or report.complaint.quotes_a_symptom):
        return _chosen(changing[0], "it alone behaves differently between releases")
    why = "none gives the quoted failure" if report.complaint.quotes_a_symptom else "none fits it"
    why = "they come with different errors" if report.complaint.examples_differ else why
    raise _ask_for_a_block(report, "several fit what it says" if fitting else why, results)


def _without_controls(fitting: Sequence[Reading], readings: Sequence[Reading]) -> list[Reading]:
    """Drop each script that never changes, if another does, or an earlier one is unexplained."""
    if changing := [each for each in readings if each.changes]:
        return [each for each in fitting if each in changing]

    def follows_an_unexplained(one: Reading) -> bool:
        earlier = (each for each in readings[: readings.index(one)] if each not in fitting)
        return any(not x.runs or (one.runs and not x.script.is_alternative) for x in earlier)

    return [each for each in fitting if not follows_an_unexplained(each)]


def _chosen(reading: Reading, why: str) -> Subject:
    subject, count = reading.final_subject(), plural(len(reading.report.scripts), "script")
    return replace(
        subject, notes=(f"{subject.notes[0]}, out of {count}: {why}", *subject.notes[1:])
    )


def _ask_for_a_block(report: Report, why: str, results: Mapping[int, str]) -> InputError:
    """Return an error that lists the scripts, and asks the user to choose with --block."""
    count = plural(len(report.scripts), "script")
    error = InputError(f"{report.path} holds {count}, and {why}; choose one with --block N")
    for number, script in enumerate(report.scripts[:20], start=1):
        last = one_line(script.last_line)[:60]
        result = one_line(results.get(number, "not valid Python" if script.broken else ""))
        error.add_note(joined(f"{number}. {script.place}, ending in `{last}`", result, by=": "))
    return error
