"""Narrow each transition between two releases further: to two nightlies, and to a commit."""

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
from matrix.errors import InputError
from matrix.search.answer import Answer, Transition

_MAX_SUSPECTS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """The options of `bisect` that narrow a transition below the level of releases."""

    nightly: bool = False
    git: Path | None = None
    tries: int | None = None
    build: bool = False
    build_command: str | None = None
    refs: tuple[str, ...] = ()
    """Texts like `0.27.0=main`, which give the commit of a release that has no tag."""

    def commits(self) -> dict[str, str]:
        """Return version -> commit for `refs`, or raise `InputError` if the clone lacks one."""
        commits = {}
        for version, _, ref in (text.rpartition("=") for text in self.refs):
            if not version:
                raise InputError(f"--ref: {ref!r} names no release; write VERSION=REF")
            if not (commit := Clone(self.git or Path()).commit(ref)):
                raise InputError(f"--ref: the clone has no {ref}; check it with `git log`")
            commits[version] = commit
        return commits


def narrowed(runner: SubjectRunner, options: Narrowing, answer: Answer) -> Answer:
    """Return the answer with the nightlies and the commit of each transition, as far as asked."""

    def narrow(transition: Transition) -> Transition:
        if transition.innocent or not (options.nightly or options.git):
            return transition
        rules = answer.rules.with_reference(transition.failing.judgement).informed_by(answer.tested)
        case_runner = runner.with_arguments(transition.arguments or runner.arguments)
        transition_runner = TransitionRunner(case_runner, rules, transition)
        if options.nightly and transition.kind != "changed":
            transition_runner.transition = _with_nightly(transition_runner)
        if options.git:
            return _with_commit(transition_runner, options)
        return transition_runner.transition

    parts = tuple(narrowed(runner, options, part) for part in answer.parts)
    return replace(answer, transitions=tuple(map(narrow, answer.transitions)), parts=parts)


def _with_nightly(transition_runner: TransitionRunner) -> Transition:
    """Return the transition with the two nightlies around its change, or why there are none."""
    transition, index = transition_runner.transition, transition_runner.session.environments.index
    package, python = transition.package, transition_runner.runner.python
    result = narrow_by_nightlies(
        transition,
        index.nightlies(package, python) if index.has_nightlies(package) else (),
        index.named(package, transition.after, python).uploaded,
        transition_runner.test,
        transition_runner.runner.budget,
        transition_runner.runner.search().shown,
    )
    if isinstance(result, str):
        return _unnarrowed(transition, "nightly", result)
    return replace(transition, nightly=result)


def _with_commit(transition_runner: TransitionRunner, options: Narrowing) -> Transition:
    """Return the transition with its suspect commits, and the proven one or why there is none."""
    transition, clone = transition_runner.transition, Clone(options.git or Path())
    told = options.commits()
    tagged = {
        v: told.get(v) or clone.release(transition.package, v)
        for v in (transition.before, transition.after)
    }
    if clone.lacks_history(*tagged.values()):
        why = "the clone is shallow; deepen it with `git fetch --unshallow --tags`"
        return _unnarrowed(transition, "commit", why)
    if untagged := [version for version, tag in tagged.items() if not tag]:
        version = untagged[0]
        why = f"the clone has no tag for {version}; "
        why += f"run `git fetch --tags`, or give --ref {version}=REF"
        return _unnarrowed(transition, "commit", why)
    tags = list(filter(None, tagged.values()))
    log = clone.commits_between(*tags)
    sides = transition.old.judgement, transition.new.judgement
    runs = [side.observation for side in sides if side.observation and side.verdict != "pass"]
    other_repros = map(read_text, shipped("repros").glob("*.py"))
    suspects = rank(log, transition_runner.runner.subject.repro.text, runs, other_repros).ranked

    proof_or_reason: Proof | str
    if transition.kind == "changed":
        proof_or_reason = "only a flip between a pass and the bug could prove one"
    elif options.build or options.build_command:
        builds = CommitBuilds(transition_runner, clone, options.build_command or "")
        proof_or_reason, suspects = builds.find(tags[0], tags[1], suspects)
    else:
        tries = CommitTries(transition_runner, clone, log)
        proof_or_reason, suspects = tries.find(suspects, options.tries)
    relevant = [suspect for suspect in suspects if suspect.reasons or suspect.status == NATIVE]
    shown = tuple(relevant[:_MAX_SUSPECTS_SHOWN])
    transition = replace(transition, suspects=Suspects(commits=len(log), ranked=shown))
    if isinstance(proof_or_reason, str):
        return _unnarrowed(transition, "commit", proof_or_reason)
    key = transition_key(transition_runner.runner.subject.repro.code, transition.identity)
    transition_runner.session.store.add_proof(key, proof_or_reason)
    return replace(transition, commit=proof_or_reason)


def _unnarrowed(transition: Transition, what: str, why: str) -> Transition:
    """Record on the transition why it could not be narrowed to a nightly or a commit."""
    return replace(transition, unnarrowed=(*transition.unnarrowed, (what, why)))
