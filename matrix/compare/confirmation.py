"""Turn a group of new failures into a regression, or say why it is none.

A regression is a script that stands alone, passes on the old build and fails on the new, in fresh
processes. The package itself must be the cause, and not one that moved with it.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matrix.builds.commit_tries import TRIES
from matrix.builds.narrowing import Narrowing, narrowed
from matrix.compare.builds import Pair, Trials
from matrix.compare.changes import SLOWER, Group, Result, fails_alike, is_mismatch, title_of
from matrix.core import ecosystem
from matrix.core.findings import Blame, Regression
from matrix.core.lock import Resolution
from matrix.core.utils.syntax import docstring
from matrix.core.versions import PYTHON, as_pins
from matrix.engine.runner import SubjectRunner
from matrix.engine.subject import Subject
from matrix.search.answer import Answer, Transition
from matrix.search.blame import check_blame
from matrix.subjects.script.header import header_of, without_header

_CASES_TRIED = 3
_SCRIPTS_AT_ONCE = 4
_PLAIN_RUNS = 2
_FEWEST_TRIES, _SECONDS_FOR_COMMITS = 3, 120
_OTHER_FILLS = ("0", "1", "128")
"""More values for MALLOC_PERTURB_, which fills new memory. With 0 it is left as it is.

A case that reads unwritten memory may pass by luck with one value, but hardly with all.
"""


@dataclass(frozen=True, kw_only=True)
class Finding:
    regression: Regression
    script: Subject
    results: list[Result]


def confirm(pair: Pair, group: Group, git: Narrowing) -> Finding | str:
    """Return the group's regression, or else why its first case shows none."""
    reasons = []
    for result in group.results[:_CASES_TRIED]:
        if result.outcome == "not tested":
            return f"it could not be tested on the new build: {result.new.summary}"
        pair.session.progress(f"shrinking and confirming {result.name} ({result.outcome})")
        found = _smallest(pair, result)
        finding = found if isinstance(found, str) else _finding(pair, group, result, *found, git)
        if isinstance(finding, Finding):
            return finding
        reasons.append(finding)
    return reasons[0]


def _smallest(pair: Pair, result: Result) -> tuple[Subject, Sequence[str]] | str:
    """Return the smallest script that fails as the case does, on the new build alone."""
    candidates = list({each[0].repro.code: each for each in result.scripts(result)}.values())
    case = result.new.observation
    assert case
    for start in range(0, len(candidates), _SCRIPTS_AT_ONCE):
        some = candidates[start : start + _SCRIPTS_AT_ONCE]
        for candidate, (old, new) in zip(
            some, pair.run([(s.job(), s.rules()) for s, _ in some]), strict=True
        ):
            run = new.judgement.observation
            alike = run and (
                is_mismatch(run) if result.outcome == SLOWER else fails_alike(case, run)
            )
            if old.judgement.verdict == "pass" and new.judgement.verdict == "bug" and alike:
                return candidate
    return "as a script of its own, it does not pass on the old build and fail alike on the new"


def _finding(
    pair: Pair,
    group: Group,
    result: Result,
    script: Subject,
    operators: Sequence[str],
    git: Narrowing,
) -> Finding | str:
    fresh, rules = replace(script.job(), preload=None), script.rules()
    # The argument only keeps these runs apart in the store, and a known repro might refuse it.
    fills = [
        replace(fresh, arguments=(f"--fill={fill}",), variables=(("MALLOC_PERTURB_", fill),))
        for fill in (() if result.is_repro else _OTHER_FILLS)
    ]
    # The run that chose the script counts too, but it may have been forked.
    plain = replace(fresh, at_least=1 + _PLAIN_RUNS + len(_OTHER_FILLS) - len(fills))
    trials = pair.run([(job, rules) for job in (plain, *fills)])
    if any(old.judgement.verdict != "pass" for old, _ in trials):
        return "it passed on the old build only by luck, and fails there in other runs"
    failed = sum(new.judgement.alike for _, new in trials if new.judgement.verdict == "bug")
    runs = sum(new.judgement.runs for _, new in trials)
    if 2 * failed <= runs:
        return f"it failed in only {failed} of {runs} runs on the new build"
    transition = _transition(pair, script, trials[0])
    blame = transition.blame
    if transition.innocent:
        return f"the cause is {' and '.join(blame.cause)}, which moved too, and not {pair.package}"
    if git.git:
        git = replace(git, tries=git.tries or _affordable_tries(trials[0]))
        answer = Answer(rules=rules, package=pair.package, transitions=(transition,))
        (transition,) = narrowed(
            SubjectRunner(pair.session, script, PYTHON), git, answer
        ).transitions

    notes = [f"no commit was found: {why}" for _, why in transition.unnarrowed]
    notes += [f"it fails in {failed} of {runs} runs"] if failed < runs else []
    notes += ["this looks like a deliberate refusal"] * (result.outcome == "unsupported")
    others = [name for name in (*blame.cause, *blame.forced) if name != pair.package]
    if blame.status == "unknown" and not transition.commit:
        notes.append("other packages moved too, and one of them may be the cause")
    elif others and not transition.commit:
        notes.append(f"{', '.join(others)} moved with it, and may have a part in this")
    named = group.operators if len(result.operators) == 1 else list(operators)
    title = title_of([result, *group.results], named)
    if result.is_repro:
        title = f"{result.name}: {script.repro.title.removesuffix('.')}"
        notes += [f"known as {script.repro.upstream}"] if script.repro.upstream else []
    regression = Regression(
        title=title,
        operators=tuple(named),
        outcome=_outcome(result),
        cases=tuple(each.name for each in group.results),
        failure=(trials[0][1].judgement if result.outcome == SLOWER else result.new).summary,
        script=_titled(script, title, pair),
        commands=(_command(trials[0][0].resolution), _command(trials[0][1].resolution)),
        runs=runs - 1,
        commit=transition.commit,
        notes=tuple(notes),
    )
    return Finding(regression=regression, script=script, results=list(group.results))


def _affordable_tries(trials: Trials) -> int:
    """Return how many commits to try, so that one slow script does not hold up the comparison."""
    runs = [run for trial in trials if (run := trial.judgement.observation)]
    seconds = sum(run.cpu_seconds for run in runs) or 1
    return max(_FEWEST_TRIES, min(TRIES, int(_SECONDS_FOR_COMMITS / seconds)))


def _outcome(result: Result) -> str:
    """Return a result's outcome. A script has no stages, so its failed check is found otherwise."""
    run = result.new.observation
    return (
        "wrong result" if result.outcome == "error" and run and is_mismatch(run) else result.outcome
    )


def _transition(pair: Pair, script: Subject, trials: Trials) -> Transition:
    blame = Blame(status="confirmed", cause=(pair.package,))
    if pair.are_releases:  # A wheel is in the other build's environment, so nothing else moved.
        search = SubjectRunner(pair.session, script, PYTHON).search()
        blame = check_blame(pair.package, *trials, search.tester(search.rules))
    old, new = pair.builds
    return Transition(
        kind="broke",
        package=pair.package,
        before=old.label,
        after=new.label,
        between=(),
        passed_over={},
        old=trials[0],
        new=trials[1],
        blame=blame,
    )


def _titled(script: Subject, title: str, pair: Pair) -> str:
    """Return a script's text, with a docstring added if it has none."""
    text, (old, new) = script.repro.redacted().text, pair.builds
    if script.repro.title:
        return text
    said = docstring(f"{title}. It broke between {pair.package} {old.label} and {new.label}.")
    return f"{header_of(text)}{said}\n\n{without_header(text)}"


def _command(resolution: Resolution) -> str:
    """Return the command that runs `repro.py` in an environment, and needs only uv."""
    lock = resolution.lock
    assert lock
    released = {name: v for name, v in lock.distributions.items() if name not in lock.builds}
    words = ["uv", "run", "--no-project", "--isolated", "--python", lock.python]
    words += ["--with", ",".join(as_pins(released))]
    words += [word for name in lock.builds for word in ("--with", f"WHEEL_OF_{name}")]
    words += ["env", *ecosystem.shown_variables(lock.packages), "python", "repro.py"]
    return shlex.join(words)
