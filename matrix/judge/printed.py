"""What output says of a failure, where no exception was seen: for a command, or a script that
catches its errors, prints them and exits. Pure, on text without colour codes."""

import re

_ERROR_LINE = re.compile(r"^(?:E +)?([\w.]*(?:Error|Exception)(?::.*)?)$", re.MULTILINE)
_COMPLAINT = re.compile(
    r"(?i)error|exception|fail|mismatch|wrong|incorrect|\bbug\b|crash|cannot|could not|unsupported"
)
# Warnings, a library's log, rules, and counts of tests.
_ASIDE = re.compile(
    r"Warning:|WARNING|\[[WI]:|^\[\d\d:\d\d:\d\d\]|^[=_-]{3}|^\d+ failed|^Ran \d+ test|^\s*$"
)


def remarkable(output: str) -> list[str]:
    return [line for line in output.splitlines() if not _ASIDE.search(line)]


def complaints(output: str) -> list[str]:
    return list(filter(_COMPLAINT.search, remarkable(output)))


def last_words(stdout: str, stderr: str, source: str) -> list[str]:
    """The lines that say why it failed, the most telling first.

    What came earlier is left out, as it changes between releases that fail alike.
    """
    if errors := _ERROR_LINE.findall(f"{stdout}\n{stderr}"):
        return errors[-1:]
    unquoted = "\n".join(line for line in stderr.splitlines() if not line.startswith("  "))
    lines = dict.fromkeys([*_ending(unquoted, source), *_ending(stdout, source)])
    return sorted(lines, key=lambda line: (line.strip() in source, not _COMPLAINT.search(line)))


def _ending(output: str, source: str) -> list[str]:
    """The last line, and the last complaint. One that is spelt out in the script, such as a closing
    BUG REPRODUCED, follows any failure, so the complaint before it counts too."""
    ending = remarkable(output)[-1:]
    for line in reversed(complaints(output)):
        ending.append(line)
        if line.strip() not in source:
            break
    return ending
