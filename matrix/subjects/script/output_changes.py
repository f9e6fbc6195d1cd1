"""Find the releases where a script's output changes, though it passes on all of them."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec.structs import replace as changed

from matrix.core.lock import Request
from matrix.judge.trial import Observed, Trial
from matrix.judge.verdict import Rules, untestable
from matrix.search.answer import Answer, OutputChange, transitions
from matrix.search.bisection import Plan
from matrix.search.line import search_line
from matrix.search.search import Search
from matrix.subjects.script.output_mask import Mask


def with_output_changes(search: Search, planned: Plan, answer: Answer) -> Answer:
    """Return the answer with the changes in output, if no release shows the bug.

    This repeats the usual search, and treats every distinct output as a distinct failure.
    """
    verdicts = [each.verdict for each in answer.tested]
    if "bug" in verdicts or verdicts.count("pass") < 2:
        return answer
    line, rules = search.line(planned.scope, answer.versions), search.rules
    observed: dict[str, Observed] = {}
    mask = Mask()

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        return [_by_output(each, rules, mask) for each in search.observe(requests, runs)]

    def test_builds(wanted: Mapping[str, int]) -> list[Trial]:
        observed.update(
            zip(wanted, search.observe(planned.at(wanted), list(wanted.values())), strict=True)
        )
        return [_by_output(observed[name], rules, mask) for name in wanted]

    def build_mask() -> Mask:
        passing = [
            each for each in observed.values() if each.judge(rules).judgement.verdict == "pass"
        ]
        return Mask.of(passing)

    # A second run shows which lines vary from run to run, so that the search ignores them.
    for runs in (1, 2):
        test_builds(dict.fromkeys(answer.trials, runs))
        mask = build_mask()
        outputs = {
            t.judgement.failure for t in test_builds(dict.fromkeys(observed, 1)) if t.judgement.runs
        }
        if len(outputs) < 2:
            return answer
    while True:
        trials = search_line(
            line, map(line.builds.index, list(observed)), test_builds, search.runner.budget
        )
        if (refined := build_mask()) == mask:
            break
        mask = refined
    changes = (
        OutputChange(transition=t, diff=_diff(t.old.judgement.failure, t.new.judgement.failure))
        for t in transitions(line, trials, test, search.runner.budget)
    )
    new_trials = {
        name: each.judge(rules) for name, each in observed.items() if name not in answer.trials
    }
    passes = {name: each for name, each in new_trials.items() if each.judgement.verdict == "pass"}
    return replace(answer, trials={**answer.trials, **passes}, output_changes=tuple(changes))


def _by_output(observed: Observed, rules: Rules, mask: Mask) -> Trial:
    """Return a trial whose `failure` is the masked output of a passing run."""
    trial = observed.judge(rules)
    if trial.judgement.verdict != "pass":
        return Trial(trial.resolution, untestable(trial.judgement.summary))
    output = "\n".join(mask.stable_lines(observed))
    return Trial(trial.resolution, changed(trial.judgement, verdict="other", failure=output))


def _diff(old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=1)
    return "\n".join(list(lines)[2:])
