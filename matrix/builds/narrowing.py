"""Past the release: narrow each transition to two nightlies, and to its commit."""

from dataclasses import dataclass, replace
from pathlib import Path

from matrix.builds.clone import Clone
from matrix.builds.commit_builds import CommitBuilds
from matrix.builds.commit_tries import CommitTries
from matrix.builds.nightlies import narrow_by_nightlies
from matrix.builds.suspects import rank
from matrix.builds.transition_runner import TransitionRunner
from matrix.core.findings import NATIVE, Proof, Suspects
from matrix.core.store.keys import transition_key
from matrix.core.utils.files import read_text, shipped
from matrix.engine.runner import SubjectRunner
from matrix.search.answer import Answer, Transition

_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """The options of `bisect` that go past the release."""

    nightly: bool = False
    git: Path | None = None
    tries: int | None = None
    build: bool = False
    build_command: str | None = None


def narrowed(runner: SubjectRunner, asked: Narrowing, answer: Answer) -> Answer:
    """Return the answer with the nightlies and the commit of each transition, as far as asked."""

    def narrow(transition: Transition) -> Transition:
        if transition.innocent or not (asked.nightly or asked.git):
            return transition
        rules = answer.rules.with_reference(transition.failing.judgement).informed_by(answer.tested)
        own = runner.with_arguments(transition.arguments or runner.arguments)
        inside = TransitionRunner(own, rules, transition)
        if asked.nightly and transition.kind != "changed":
            inside.transition = _with_nightly(inside)
        return _with_commit(inside, asked) if asked.git else inside.transition

    parts = tuple(narrowed(runner, asked, part) for part in answer.parts)
    return replace(answer, transitions=tuple(map(narrow, answer.transitions)), parts=parts)


def _with_nightly(inside: TransitionRunner) -> Transition:
    transition, index = inside.transition, inside.session.environments.index
    package, python = transition.package, inside.runner.python
    found = narrow_by_nightlies(
        transition,
        index.nightlies(package, python) if index.has_nightlies(package) else (),
        index.named(package, transition.after, python).uploaded,
        inside.test,
        inside.runner.budget,
        inside.runner.search().shown,
    )
    if isinstance(found, str):
        return _without(transition, "nightly", found)
    return replace(transition, nightly=found)


def _with_commit(inside: TransitionRunner, asked: Narrowing) -> Transition:
    transition, clone = inside.transition, Clone(asked.git or Path())
    found_tags = {
        v: clone.release(transition.package, v) for v in (transition.before, transition.after)
    }
    if clone.lacks_history(*found_tags.values()):
        why = "the clone is shallow; deepen it with `git fetch --unshallow --tags`"
        return _without(transition, "commit", why)
    for version in [version for version, tag in found_tags.items() if not tag]:
        why = f"the clone has no tag for {version}; run `git fetch --tags`"
        return _without(transition, "commit", why)
    tags = list(filter(None, found_tags.values()))
    log = clone.commits_between(*tags)
    sides = transition.old.judgement, transition.new.judgement
    runs = [side.observation for side in sides if side.observation and side.verdict != "pass"]
    others = map(read_text, shipped("repros").glob("*.py"))
    suspects = rank(log, inside.runner.subject.repro.text, runs, others).ranked

    found: Proof | str
    if transition.kind == "changed":
        found = "only a flip between a pass and the bug could prove one"
    elif asked.build or asked.build_command:
        found, suspects = CommitBuilds(inside, clone, asked.build_command or "").find(
            tags[0], tags[1], suspects
        )
    else:
        found, suspects = CommitTries(inside, clone, log).find(suspects, asked.tries)
    shown = tuple(each for each in suspects if each.reasons or each.status == NATIVE)[:_SHOWN]
    transition = replace(transition, suspects=Suspects(commits=len(log), ranked=shown))
    if isinstance(found, str):
        return _without(transition, "commit", found)
    inside.session.store.add_proof(
        transition_key(inside.runner.subject.repro.code, transition.identity), found
    )
    return replace(transition, commit=found)


def _without(transition: Transition, what: str, why: str) -> Transition:
    return replace(transition, unnarrowed=(*transition.unnarrowed, (what, why)))
