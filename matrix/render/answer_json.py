"""Format a search's answer as JSON. Later releases may add keys, but never remove or rename one."""

import json
from dataclasses import asdict
from typing import Any

from matrix.core.measure import Estimate, Span
from matrix.core.versions import as_pins
from matrix.judge.verdict import Judgement
from matrix.render.cure import cure_command
from matrix.render.remarks import notes
from matrix.render.wording import headline, what_fails
from matrix.search.answer import Answer, OutputChange, Transition

FORMAT = 1
_HISTORY_KEYS = ("held", "releases", "affected", "passing", "failures")


def answer_json(answer: Answer) -> str:
    document = _document(answer)
    if answer.by_test:
        parts: list[dict[str, Any]] = [_document(p) | {"tests": p.tests} for p in answer.parts]
        if len(parts) == 1:
            document |= {key: parts[0][key] for key in _HISTORY_KEYS}
        transitions = [
            transition | {"tests": part["tests"]}
            for part in parts
            for transition in part["transitions"]
        ]
        document |= {
            "transitions": transitions or document["transitions"],
            "answers": parts,
            "red": list(answer.red),
        }
    return json.dumps(document, indent=2)


def _document(answer: Answer) -> dict[str, Any]:
    failures, inferred = answer.failures, answer.inferred
    document = {
        "format": FORMAT,
        "answer": headline(answer),
        "repro": answer.repro.name,
        "case": answer.case,
        "package": answer.package,
        "held": answer.held,
        "reference": answer.reference or None,
        "releases": [
            _release(answer, version, inferred.get(version)) for version in answer.versions
        ],
        "transitions": list(map(_transition, answer.transitions)),
        "affected": failures[0].affected if len(failures) == 1 else None,
        "passing": answer.passing or None,
        "failures": [{"summary": f.judgement.summary, "affected": f.affected} for f in failures],
        "notes": [
            *notes(answer),
            *(f"no {what}: {why}" for t in answer.transitions for what, why in t.unnarrowed),
        ],
        "not_run": answer.not_run,
        "output_changes": list(map(_output_change, answer.output_changes)),
        "measure": answer.measure and asdict(answer.measure),
    }
    if series := answer.series:
        document |= {
            "drifts": list(map(_span, series.drifts)),
            "noisy": list(map(_span, series.noisy)),
        }
    if culprits := answer.culprits:
        cure = (
            culprits.cure if culprits.cure and culprits.cure.judgement.verdict == "pass" else None
        )
        document |= {
            "culprits": {name: list(change) for name, change in culprits.changes.items()},
            "cure": cure
            and " ".join(as_pins({name: cure.packages[name] for name in culprits.back})),
            "cure_command": cure and cure_command(culprits),
            "cured_lock": cure and cure.packages,
        }
    return document


def _release(answer: Answer, version: str, inferred: Judgement | None) -> dict[str, Any]:
    trial = answer.trials.get(version)
    if not trial:
        return {
            "version": version,
            "verdict": None,
            "summary": "",
            "inferred": inferred and inferred.verdict,
        }
    judgement = trial.judgement
    return {
        "version": version,
        "verdict": judgement.verdict,
        "summary": judgement.summary,
        "attempts": judgement.runs,
        "failures": judgement.alike if judgement.verdict in {"bug", "other"} else 0,
        "flaky": judgement.flaky,
        "lock": trial.labelled,
        **(_level(answer.series.levels.get(version)) if answer.series else {}),
    }


def _level(level: Estimate | None) -> dict[str, Any]:
    return {"value": level and level.value, "interval": level and [level.low, level.high]}


def _ratio(ratio: Estimate | None) -> dict[str, Any]:
    return {"ratio": ratio and ratio.value, "interval": ratio and [ratio.low, ratio.high]}


def _span(span: Span) -> dict[str, Any]:
    return {"before": span.before, "after": span.after, **_ratio(span.ratio)}


def _output_change(change: OutputChange) -> dict[str, Any]:
    transition = change.transition
    sides = {"before": transition.before, "after": transition.after, "diff": change.diff}
    return sides | {
        "between": transition.between,
        "blame": transition.blame.status,
        "cause": transition.blame.cause,
    }


def _transition(transition: Transition) -> dict[str, Any]:
    blame = transition.blame
    return {
        "kind": transition.kind,
        "package": transition.package,
        "before": transition.before,
        "after": transition.after,
        "between": transition.between,
        "passed_over": transition.passed_over,
        "summary": what_fails(transition),
        **_ratio(transition.ratio),
        "blame": blame.status,
        "cause": blame.cause,
        "forced": blame.forced,
        "together": blame.together,
        "differences": blame.differences,
        "compare": transition.compare_link,
        "nightly": transition.nightly
        and dict(zip(("before", "after"), transition.nightly, strict=True)),
        "commit": transition.commit
        and {
            "sha": transition.commit.sha,
            "subject": transition.commit.subject,
            "evidence": transition.commit.evidence,
        },
        "suspects": [asdict(suspect) for suspect in transition.suspects.ranked]
        if transition.suspects
        else [],
    }
