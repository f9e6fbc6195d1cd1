"""Where the output of a script changes, though it passes on every release."""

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
    """The one search again, with each distinct output in the place of a distinct failure."""
    verdicts = [each.verdict for each in answer.tested]
    if "bug" in verdicts or verdicts.count("pass") < 2:
        return answer
    line, rules = search.line(planned.scope, answer.versions), search.rules
    seen: dict[str, Observed] = {}
    mask = Mask()

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        return [_by_output(each, rules, mask) for each in search.observe(requests, runs)]

    def test_builds(wanted: Mapping[str, int]) -> list[Trial]:
        seen.update(
            zip(wanted, search.observe(planned.at(wanted), list(wanted.values())), strict=True)
        )
        return [_by_output(seen[name], rules, mask) for name in wanted]

    def learn() -> Mask:
        passing = [each for each in seen.values() if each.judge(rules).judgement.verdict == "pass"]
        return Mask.of(passing)

    # Second runs show what varies by itself, before anything is searched for that.
    for runs in (1, 2):
        test_builds(dict.fromkeys(answer.trials, runs))
        mask = learn()
        outputs = {
            t.judgement.failure for t in test_builds(dict.fromkeys(seen, 1)) if t.judgement.runs
        }
        if len(outputs) < 2:
            return answer
    while True:
        trials = search_line(
            line, map(line.builds.index, list(seen)), test_builds, search.runner.budget
        )
        if (refined := learn()) == mask:
            break
        mask = refined
    found = (
        OutputChange(transition=t, diff=_diff(t.old.judgement.failure, t.new.judgement.failure))
        for t in transitions(line, trials, test, search.runner.budget)
    )
    verdicts_too = {
        name: each.judge(rules) for name, each in seen.items() if name not in answer.trials
    }
    passes = {name: each for name, each in verdicts_too.items() if each.judgement.verdict == "pass"}
    return replace(answer, trials={**answer.trials, **passes}, output_changes=tuple(found))


def _by_output(observed: Observed, rules: Rules, mask: Mask) -> Trial:
    trial = observed.judge(rules)
    if trial.judgement.verdict != "pass":
        return Trial(trial.resolution, untestable(trial.judgement.summary))
    output = "\n".join(mask.steady(observed))
    return Trial(trial.resolution, changed(trial.judgement, verdict="other", failure=output))


def _diff(old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=1)
    return "\n".join(list(lines)[2:])
