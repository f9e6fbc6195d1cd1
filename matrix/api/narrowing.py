"""Past the release: narrow each transition to two nightlies, and to its commit."""

from dataclasses import replace
from pathlib import Path

from matrix.api.commit_builds import CommitBuilds
from matrix.api.commit_tries import CommitTries
from matrix.api.inside import Inside
from matrix.api.question import Question
from matrix.api.session import Session
from matrix.intake.clone import Clone
from matrix.judge.verdict import Rules
from matrix.model.commit import Proof
from matrix.plumbing.files import read_text, shipped
from matrix.search.answer import Answer, Transition
from matrix.search.bisection import Search
from matrix.search.nightlies import narrow_by_nightlies
from matrix.search.suspects import NATIVE, Suspects, rank
from matrix.store.keys import transition_key

_SHOWN = 5


def narrowed(session: Session, asked: Question, search: Search, answer: Answer) -> Answer:
    def narrow(transition: Transition) -> Transition:
        if transition.innocent:
            return transition
        rules = Rules(repro=answer.repro).with_reference(transition.failing.judgement)
        inside = Inside(
            session,
            search.runnable,
            rules.informed_by(answer.tested),
            transition,
            transition.arguments or answer.repro.arguments(asked.case),
        )
        if asked.nightly and transition.kind != "changed":
            transition = _with_nightly(inside, search)
        return (
            _with_commit(replace(inside, transition=transition), asked) if asked.git else transition
        )

    return replace(answer, transitions=tuple(map(narrow, answer.transitions)))


def _with_nightly(inside: Inside, search: Search) -> Transition:
    transition, index = inside.transition, inside.session.environments.index
    package, python = transition.package, inside.python
    found = narrow_by_nightlies(
        transition,
        index.nightlies(package, python) if index.has_nightlies(package) else (),
        index.named(package, transition.after, python).uploaded,
        inside.probing(search.probe),
        search.budget,
        search.watched,
    )
    return (
        _without(transition, "nightly", found)
        if isinstance(found, str)
        else replace(transition, nightly=found)
    )


def _with_commit(inside: Inside, asked: Question) -> Transition:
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
    suspects = rank(log, inside.runnable.repro.text, runs, others).ranked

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
        transition_key(inside.runnable.repro.code, transition.identity), found
    )
    return replace(transition, commit=found)


def _without(transition: Transition, what: str, why: str) -> Transition:
    return replace(transition, unnarrowed=(*transition.unnarrowed, (what, why)))
