"""Search a run for the patterns that its repro gives. Pure.

Secrets are removed from a run before it is stored, and a pattern may match the removed text. So the
patterns are also tried before the removal, and the results are stored in `matches`.
"""

import re
from collections.abc import Callable
from itertools import product

from matrix.core.job import Job, Role
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.utils.files import digest
from matrix.core.utils.text import one_line, plain
from matrix.judge.signature import summary, tidy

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


def raises_as_it_should(run: Observation, repro: Repro) -> bool:
    return bool(repro.should_raise and run.failed and find("should-raise", repro.should_raise, run))


def swallowed_bug(run: Observation, repro: Repro) -> str:
    """Return an error that `failure` matches, though the script caught it.

    One that the script has a fallback for counts only if the bug may show with exit code 0.
    """
    caught = (each for each in run.caught or () if each.swallowed or repro.fail_if_output)
    errors = (str(each.errors[0]) for each in caught)
    return next((e for e in errors if any(re.search(p, e, re.M) for p in repro.failure)), "")


def showing_the_match(summary: str, run: Observation, repro: Repro) -> str:
    """Return the summary of a failure, unless it lacks the text that `failure` matched."""
    if not run.errors or any(re.search(pattern, summary) for pattern in repro.failure):
        return summary
    for error, pattern in product(run.errors, repro.failure):
        if match := re.search(
            pattern, text := f"{error.type}: {tidy(error.message)}", re.MULTILINE
        ):
            if one_line(match[0])[:40] in summary:
                break
            rest = text[match.start() :]
            return one_line(f"{error.type}: ... {rest}" if match.start() else rest)
    return summary


def fails_unexpectedly(run: Observation, job: Job) -> bool:
    """Tell whether a run failed in a way that none of the job's patterns describes."""
    roles = {"failure", "unsupported", "should-raise"}
    described = (find(*each, run) for each in job.patterns if each[0] in roles)
    return run.failed and not any(described)


def all_matches(unredacted: Observation, job: Job) -> dict[str, str]:
    """Return what the job's patterns find in a run, to be stored as `Observation.matches`."""
    return {digest(*each): find(*each, unredacted, job.repro.text) for each in job.patterns}


def can_be_searched(run: Observation, job: Job) -> bool:
    """Tell whether a stored run has all the text that the job's patterns need."""
    if run.clipped and (pattern := job.repro.fail_if_output) and pattern not in run.watched:
        return False
    return not run.redacted or all(digest(*each) in run.matches for each in job.patterns)


def _matching_line(pattern: str, run: Observation, source: str) -> str:
    """Return the first line of output that matches, ignoring quoted lines of the script.

    Warnings and tracebacks quote the script, whose `print` call holds the pattern's own words.
    """
    script_lines = {line.strip() for line in source.split("\n")}
    for stream in (run.stdout, run.stderr):
        lines = plain(stream).split("\n")
        text = "\n".join(x for x in lines if not (x.startswith("  ") and x.strip() in script_lines))
        if match := re.search(pattern, text, re.MULTILINE):
            start = text.rfind("\n", 0, match.start()) + 1
            return text[start:].strip().partition("\n")[0] or pattern
    return run.watched.get(pattern, "")


def _printed_number(run: Observation, pattern: str) -> str:
    """Return the number at the last match, or the quoted rest of the line if it has no number.

    The number is taken from the pattern's first group, or else from the match, or else after it.
    """
    for output in map(plain, (run.stdout, run.stderr)):
        if matches := list(re.finditer(pattern, output, re.MULTILINE)):
            match = matches[-1]
            group = next(filter(None, match.groups()), None)
            rest = output[match.end() :].partition("\n")[0]
            numbers = (
                _NUMBER.findall(group or match[0]) or _NUMBER.findall("" if group else rest)[:1]
            )
            return numbers[-1].replace(",", "") if numbers else repr(match[0] + rest)
    return ""


def _failure_text(run: Observation) -> str:
    """Return the text that the `failure` patterns are matched against."""
    parts = list(map(str, run.errors))
    if run.stopped:
        parts.append(summary(run))
    elif run.signal:
        parts.append(run.signal)
    elif all(error.type == "SystemExit" for error in run.errors):
        # There is no exception to read, as with a command, so only the output can say why.
        parts += [run.stdout, run.stderr]
    return plain("\n".join(parts))


_TEXTS: dict[Role, Callable[[Observation], str]] = {
    "failure": _failure_text,
    "unsupported": lambda run: "\n".join(map(str, run.errors)),
    "should-raise": lambda run: "\n".join(map(str, run.errors[:1])),
    "pass-if-output": lambda run: plain(run.stdout),
}
