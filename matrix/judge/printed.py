"""Find the reason for a failure in a run's output, when no exception was recorded. Pure.

That happens with a command, or with a script that catches its errors, prints them and exits. The
text must have no colour codes.
"""

import re

_ERROR_LINE = re.compile(r"^(?:E +)?([\w.]*(?:Error|Exception)(?::.*)?)$", re.MULTILINE)
_COMPLAINT = re.compile(
    r"(?i)error|exception|fail|mismatch|wrong|incorrect|\bbug\b|crash|cannot|could not|unsupported"
)
# This matches warnings, a library's log, separator lines, and counts of tests.
_IRRELEVANT = re.compile(
    r"Warning:|WARNING|\[[WI]:|^\[\d\d:\d\d:\d\d\]|^[=_-]{3}|^\d+ failed|^Ran \d+ test|^\s*$"
)


def relevant_lines(output: str) -> list[str]:
    """Return the output's lines without warnings, logs, separators and test counts."""
    return [line for line in output.splitlines() if not _IRRELEVANT.search(line)]


def complaints(output: str) -> list[str]:
    """Return the lines of output that sound like an error."""
    return list(filter(_COMPLAINT.search, relevant_lines(output)))


def failure_lines(stdout: str, stderr: str, source: str) -> list[str]:
    """Return the last lines that say why a run failed, the most relevant first.

    Earlier output is left out, since it differs between releases that fail in the same way.
    """
    if errors := _ERROR_LINE.findall(f"{stdout}\n{stderr}"):
        return errors[-1:]
    unquoted = "\n".join(line for line in stderr.splitlines() if not line.startswith("  "))
    lines = dict.fromkeys([*_closing_lines(unquoted, source), *_closing_lines(stdout, source)])
    return sorted(lines, key=lambda line: (line.strip() in source, not _COMPLAINT.search(line)))


def _closing_lines(output: str, source: str) -> list[str]:
    """Return the last line and the last error-like line.

    A line that the script holds literally, such as a closing BUG REPRODUCED, follows any failure,
    so the error-like line before it is returned too.
    """
    ending = relevant_lines(output)[-1:]
    for line in reversed(complaints(output)):
        ending.append(line)
        if line.strip() not in source:
            break
    return ending
