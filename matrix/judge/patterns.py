"""Search a run for the patterns that its repro gives. Pure.

Secrets are removed from a run before it is stored, and a pattern may match the very text that was
removed. So the patterns are also tried before that, and what they found is stored in `matches`.
"""

import re
from collections.abc import Callable

from matrix.core.job import Job, Role
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.utils.files import digest
from matrix.core.utils.text import plain
from matrix.judge.signature import summary

_MATCHED = "matched"
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?")


def find(role: Role, pattern: str, run: Observation, source: str = "") -> str:
    """Return what the pattern finds in a run of the script `source`, or an empty string."""
    if run.matches and (key := digest(role, pattern)) in run.matches:
        return run.matches[key]
    if role == "fail-if-output":
        return _matching_line(pattern, run, source)
    if role == "measure":
        return _printed_number(run, pattern)
    return _MATCHED if re.search(pattern, _TEXTS[role](run), re.MULTILINE) else ""


def printed_line(run: Observation, repro: Repro) -> str:
    """Return the first line of output that matches --fail-if-output, or an empty string."""
    return repro.fail_if_output and find("fail-if-output", repro.fail_if_output, run, repro.text)


def names_failure(run: Observation, repro: Repro) -> bool:
    """Tell whether --match or the header's `failure` matches how the run failed."""
    return any(find("failure", pattern, run) for pattern in repro.failure)


def all_matches(unredacted: Observation, job: Job) -> dict[str, str]:
    """Return the value of `Observation.matches`."""
    return {digest(*each): find(*each, unredacted, job.repro.text) for each in job.patterns}


def can_be_searched(run: Observation, job: Job) -> bool:
    """Tell whether a stored run has all the text that the job's patterns need."""
    if run.clipped and (pattern := job.repro.fail_if_output) and pattern not in run.watched:
        return False
    return not run.redacted or all(digest(*each) in run.matches for each in job.patterns)


def _matching_line(pattern: str, run: Observation, source: str) -> str:
    """Warnings and tracebacks quote the script, whose `print` holds the very words of the pattern,
    so such lines do not count."""
    own_lines = {line.strip() for line in source.split("\n")}
    for stream in (run.stdout, run.stderr):
        lines = plain(stream).split("\n")
        text = "\n".join(x for x in lines if not (x.startswith("  ") and x.strip() in own_lines))
        if found := re.search(pattern, text, re.MULTILINE):
            start = text.rfind("\n", 0, found.start()) + 1
            return text[start:].strip().partition("\n")[0] or pattern
    return run.watched.get(pattern, "")


def _printed_number(run: Observation, pattern: str) -> str:
    """Return the number at the last match, or else that whole line. The number is the one in the
    pattern's first group, or else in the match, or else after it."""
    for output in map(plain, (run.stdout, run.stderr)):
        for found in list(re.finditer(pattern, output, re.MULTILINE))[-1:]:
            group = next(filter(None, found.groups()), None)
            rest = output[found.end() :].partition("\n")[0]
            numbers = (
                _NUMBER.findall(group or found[0]) or _NUMBER.findall("" if group else rest)[:1]
            )
            return numbers[-1].replace(",", "") if numbers else repr(found[0] + rest)
    return ""


def _failure_text(run: Observation) -> str:
    parts = list(map(str, run.errors))
    if run.stopped:
        parts.append(summary(run))
    elif run.signal:
        parts.append(run.signal)
    elif all(error.type == "SystemExit" for error in run.errors):
        # There is no exception to read, as with a command, so its output is all that it said.
        parts += [run.stdout, run.stderr]
    return plain("\n".join(parts))


_TEXTS: dict[Role, Callable[[Observation], str]] = {
    "failure": _failure_text,
    "unsupported": lambda run: "\n".join(map(str, run.errors)),
    "pass-if-output": lambda run: plain(run.stdout),
}
