"""Decide which output of a script is the wrong one that a report describes, and which is right."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import filterfalse, pairwise
from typing import Any, NamedTuple

from matrix.core.utils.text import one_line, plain
from matrix.core.versions import version_key
from matrix.subjects.report.checks import Oracle
from matrix.subjects.report.complaint import Complaint
from matrix.subjects.report.evidence import Role
from matrix.subjects.report.survey import Behaviour
from matrix.subjects.report.symptoms import output_pattern
from matrix.subjects.report.tokens import as_numpy_1_prints, tokens, values

_MOST_LINES = 20
_OPPOSITES = {"True": "False", "False": "True"}
NOTHING = "(?!)"
"""A pattern that matches no output, for when no output is known to be right."""


class Outputs(NamedTuple):
    """The outputs of the releases on which the script runs to its end."""

    complaint: Complaint
    ran: Sequence[Behaviour]
    said_to_work: Sequence[Behaviour]
    exact: bool
    """Whether the last digits count. They do only where nothing else differs."""

    def oracle(self, bad: Behaviour | None, shown: Sequence[str]) -> Oracle | None:
        """Return the oracle for a bug whose output differs between releases."""
        bug, is_stated = bad or self._best_match(shown), bool(bad)
        if not (bad or (bug and self._is_shown(bug, shown))):
            bug = bad = self._only_wrong_one()
        if not bug or not (others := [each for each in self.ran if self._differ(bug, each)]):
            return None
        good = [each for each in self.said_to_work if each in others and bad]
        if any(self._is_expected(bug, each) and self._times_shown(each) for each in good):
            return None  # The versions that it names and the outputs that it shows disagree.
        if not (good or self._fits(bug, shown) or (bad and self._times_shown(bug))):
            return None
        good += [each for each in others if self._is_right(each, bug)]
        is_shown = self._is_shown(bug, shown)
        if (is_stated or is_shown) and not good:
            later = [each for each in others if self.ran.index(each) > self.ran.index(bug)]
            good += self._put_right(bug, list(filterfalse(self._times_shown, later)))
        if not (is_shown or (bad and (good or self._is_new(bug, others)))):
            return None
        if self.exact and not good:  # Last digits differ all the time, and mostly mean nothing.
            return None
        lines = self._symptom(bug, good or others)
        return self._written(bug, lines, good) if lines else None

    def unchanging(self, bad: Behaviour | None, shown: Sequence[str]) -> Oracle | None:
        """Return the oracle for a bug whose output the report shows, though none other is known.

        What is shown to the letter must stay so, as the bug may be in a space or a last digit.
        """
        bug = bad or next(iter(self.ran), None)
        later = self.ran[self.ran.index(bug) :] if bug else ()
        if not bug or any(self._differ(bug, each) for each in later):
            return None
        lines = [line for line in bug.lines if self._roles(line) == {"actual"}]
        if not any(map(self._roles, bug.lines)):
            lines = list(filter(self.complaint.evidence.expects_other_values, bug.lines))
        evidence = self.complaint.evidence
        own = {as_numpy_1_prints(line) for line in lines if evidence.roles(line, exact=True)}
        if any(own.difference(map(as_numpy_1_prints, each.lines)) for each in later):
            return None
        around = list(filter(values, evidence.lines_around(lines)))
        fits = self._fits(bug, shown or around) and evidence.comments_agree(bug.lines)
        return self._written(bug, lines, []) if lines and fits else None

    def right_result(self) -> str:
        """Return a pattern for the expected output, if some release lacks its values.

        Such a release does not work merely because it raises no error.
        """
        lines = dict.fromkeys(line for each in self.ran for line in each.lines if values(line))
        wanted = [values(line) for line in lines if self._roles(line) == {"expected"}]

        def is_right(one: Behaviour) -> bool:
            printed = Counter(values("\n".join(one.lines)))
            return any(Counter(each) <= printed for each in wanted)

        right, wrong = list(filter(is_right, self.ran)), list(filterfalse(is_right, self.ran))
        return "|".join(dict.fromkeys(self._pass_pattern(a, b) for a in right for b in wrong[-1:]))

    def no_caught_error(self) -> str:
        """Return a pattern that rejects the output of caught errors, if there are several."""
        clean = [each for each in self.ran if not each.errors]
        catching = [each for each in self.ran if each.errors]
        if not clean or len({each.errors[0].first_line for each in catching}) < 2:
            return ""
        printed = filter(None, (self._changed(each, clean[-1])[:1] for each in catching))
        errors = "|".join(dict.fromkeys(map(self._pattern, printed)))
        return errors and rf"\A(?![\s\S]*(?:{errors}))"

    def _is_mislabelled(self, bug: Behaviour) -> bool:
        """Tell whether the report gives this release an output that only other releases print."""
        elsewhere = {line for each in self.ran for line in each.lines}.difference(bug.lines)
        return any(self.complaint.evidence.shows_for(bug.release, line) for line in elsewhere)

    def _best_match(self, shown: Sequence[str]) -> Behaviour | None:
        """Return the newest release whose output the report shows better than any other."""
        scores = [(self._follows(each, shown), self._times_shown(each)) for each in self.ran]
        if not scores:
            return None
        highest = max(scores)
        best = [each for each, score in zip(self.ran, scores, strict=True) if score == highest]
        own = [{x for x in each.lines if self._roles(x) == {"actual"}} for each in best]
        agree = all(sorted(map(tokens, lines)) == sorted(map(tokens, own[0])) for lines in own)
        return best[-1] if agree else None

    def _only_wrong_one(self) -> Behaviour | None:
        """Return a release that lacks the right values.

        It is the one after those said to work, or else the newest one, if all that lack them agree.
        """
        if self.exact or self.complaint.quotes_a_symptom:
            return None
        after_good = [new for old, new in pairwise(self.ran) if old in self.said_to_work][-1:]
        if after_good and all(self._values_differ(x, after_good[0]) for x in self.said_to_work):
            return after_good[0]
        outputs = {each.key: each for each in self.ran}.values()
        wrong = [
            bug
            for bug in outputs
            if any(
                (self._values_differ(x, bug) and self._is_right(x, bug))
                or self._swaps_in_what_is_asked(x, bug)
                for x in outputs
            )
        ]
        if not wrong or any(self._values_differ(b, wrong[0]) for b in wrong):
            return None
        return max(wrong, key=self.ran.index)

    def _is_shown(self, one: Behaviour, shown: Sequence[str]) -> bool:
        """Tell whether the report shows this output, and not merely what all releases print."""
        alone_in_transcript = self._follows(one, shown) and not all(
            self._follows(each, shown) for each in self.ran if self._differ(one, each)
        )
        return alone_in_transcript or bool(self._times_shown(one))

    def _follows(self, one: Behaviour, shown: Sequence[str]) -> bool:
        """Tell whether it prints the values of the report's transcript, in their order."""
        printed = (tokens(line, exact=self.exact) for line in one.lines)
        wanted = [tokens(line, exact=self.exact) for line in shown]
        return bool(wanted) and all(line in printed for line in wanted)

    def _written(
        self, bug: Behaviour, lines: Sequence[str], good: list[Behaviour]
    ) -> Oracle | None:
        """Return header keys for the bug's lines, and for the outputs that are known to be good."""
        pattern = self._pattern(lines)
        if any(_prints(each, pattern) for each in good):
            pattern = self._pattern(bug.lines)
        is_its_own = _prints(bug, pattern) and not any(_prints(each, pattern) for each in good)
        if not is_its_own or self._is_mislabelled(bug):
            return None
        others = [each for each in self.ran if not _prints(each, pattern)]
        good = [*good, *self._before(bug, others, good), *self._put_right(bug, others)]
        passing = dict.fromkeys(self._pass_pattern(each, bug) for each in good if each.lines)
        keys: dict[str, Any] = {
            "fail-if-output": pattern,
            "pass-if-output": "|".join(passing) or NOTHING,
            "only-prints": True,
        }
        note = f"the bug is what {bug.release} prints: {one_line(' '.join(lines))}"
        for each in good[:1]:
            right = one_line(" ".join(self._changed(each, bug)))
            note += f"; {each.release} is taken as right: {right}"
        return Oracle(keys, note)

    def _symptom(self, bug: Behaviour, others: Sequence[Behaviour]) -> list[str]:
        """Return the lines in which the bug differs from the others, preferring those shown.

        If some differ in their values, those that differ only in words or brackets are ignored.
        """
        others = [each for each in others if self._values_differ(bug, each)] or others
        own = {line for each in others for line in self._changed(bug, each)}
        lines = [line for line in bug.lines if line in own]
        if not any(each in self.said_to_work for each in others):
            lines = [line for line in lines if self._roles(line) != {"expected"}]
        only_actual = [line for line in lines if self._roles(line) == {"actual"}]
        reordered = any(sorted(each.lines) == sorted(bug.lines) for each in others)
        if reordered and self._alone_in_a_block(bug, others, "actual"):
            return list(bug.lines)
        return only_actual or [line for line in lines if self._roles(line)] or lines

    def _before(
        self, bug: Behaviour, others: Sequence[Behaviour], good: Sequence[Behaviour]
    ) -> list[Behaviour]:
        """Return the release from which the bug set in, unless it too may be wrong.

        A change in words alone may be a new way to print the same result. And where a right
        output is known, another one is not right for being older.
        """
        older = [each for each in others if self.ran.index(each) < self.ran.index(bug)][-1:]
        older = [each for each in older if self._differ(bug, each)]
        if good:
            older = [b for b in older if self._values_differ(bug, b)]
            return [b for b in older if not all(self._values_differ(b, each) for each in good)]
        if self.exact:
            return []
        if self._is_new(bug, others):
            return older
        expects = self.complaint.evidence.expects_a_value
        return [each for each in older if self._values_differ(bug, each) and not expects]

    def _put_right(self, bug: Behaviour, others: Sequence[Behaviour]) -> Iterator[Behaviour]:
        """Yield the releases that now agree with a control.

        A control is another line of the script's output, or the output of another example.
        """
        examples = [] if self.complaint.evidence.expects_a_value else self.complaint.shown_lines
        controls = [tokens(line, exact=self.exact) for line in (*bug.lines, *examples)]
        for each in others:
            new, old = self._changed(each, bug), self._changed(bug, each)
            as_control = all(tokens(x, exact=self.exact) in controls and x not in old for x in new)
            if (new and as_control) or self._agrees(each, bug):
                yield each

    def _is_new(self, bug: Behaviour, others: Sequence[Behaviour]) -> bool:
        """Tell whether the output came and went again, or came recently as a "regression"."""
        position = self.ran.index(bug)
        older = [each for each in others if self.ran.index(each) < position]
        if self.exact or not older:
            return False
        came = self.ran[self.ran.index(older[-1]) + 1]
        went = any(not self._differ(older[-1], each) for each in self.ran[position:])
        (major, minor), now = _series(came.release), _series(bug.release)
        return went or (self.complaint.speaks_of_a_regression and now <= (major, minor + 1))

    def _is_right(self, other: Behaviour, bug: Behaviour) -> bool:
        """Tell whether it prints what is expected, or only flips a boolean of the bug's.

        A report may also expect two results to agree, or a number in place of NaN.
        """
        new, old = self._changed(other, bug), self._changed(bug, other)
        evidence, before = self.complaint.evidence, list(map(tokens, old))
        opposite = [[_OPPOSITES.get(token, token) for token in line] for line in before]
        should_agree = evidence.expects_agreement or "expect" in "".join(bug.lines).lower()
        lost_its_nan = "nan" in values("\n".join(old)) and "nan" not in values("\n".join(new))
        return (
            self._is_expected(other, bug)
            or list(map(tokens, new)) == opposite != before
            or (should_agree and self._agrees(other, bug))
            or (bool(new) and lost_its_nan and evidence.expects_only_a_number)
        )

    def _agrees(self, other: Behaviour, bug: Behaviour) -> bool:
        """Tell whether its new values are those of another line, or of the same line's rest."""
        new, old = self._changed(other, bug), self._changed(bug, other)
        controls = [values(line) for line in bug.lines if line not in old and values(line)]
        is_a_pair = self.complaint.evidence.expects_agreement and not any(map(_says_it_twice, old))
        return self._values_differ(other, bug) and all(
            values(line) in controls or (is_a_pair and _says_it_twice(line)) for line in new or [""]
        )

    def _is_expected(self, other: Behaviour, bug: Behaviour) -> bool:
        new = [line for line in self._changed(other, bug) if line not in bug.lines]
        return (
            self._alone_in_a_block(other, [bug], "expected")
            or any("expected" in self._roles(line) for line in new)
            or self._swaps_in_what_is_asked(other, bug)
        )

    def _swaps_in_what_is_asked(self, other: Behaviour, bug: Behaviour) -> bool:
        """Tell whether it only replaces some tokens, by those that the report asks for."""
        ours, theirs = (tokens("\n".join(each.lines)) for each in (other, bug))
        new = [a for a, b in zip(ours, theirs, strict=False) if a != b]
        return len(ours) == len(theirs) and bool(new) and self.complaint.evidence.asks_for(new)

    def _times_shown(self, one: Behaviour) -> int:
        """Count the lines that not every release prints, and that the report says were printed."""
        own = {x for each in self.ran for x in self._changed(one, each) if x not in each.lines}
        lines = sum(self._roles(line) == {"actual"} for line in own)
        return lines + len(one.lines) * self._alone_in_a_block(one, self.ran, "actual")

    def _alone_in_a_block(self, one: Behaviour, others: Sequence[Behaviour], role: Role) -> bool:
        """Tell whether a block of the report shows this output, and not that of all the others."""
        blocks = self.complaint.evidence.blocks_in
        return any(blocks(one.lines, role) - blocks(each.lines, role) for each in others)

    def _fits(self, bug: Behaviour, shown: Sequence[str]) -> bool:
        """Tell whether the report shows nothing that speaks against this output."""
        printed = [tokens(line) for line in bug.lines]
        missing = [line for line in shown if tokens(line) not in printed]
        return 4 * len(missing) <= len(shown) and not any(
            map(self.complaint.evidence.contradicts, bug.lines)
        )

    def _pass_pattern(self, good: Behaviour, bug: Behaviour) -> str:
        pattern = self._pattern(self._changed(good, bug))
        return self._pattern(good.lines) if _prints(bug, pattern) else pattern

    def _changed(self, one: Behaviour, other: Behaviour) -> list[str]:
        """Return the lines of `one` that a diff against `other` would show."""
        ours, theirs = ([repr(tokens(x, exact=self.exact)) for x in b.lines] for b in (one, other))
        if len(ours) == len(theirs) and sorted(ours) != sorted(theirs):
            # A diff would pair a line with the same line of a control.
            return [line for line, a, b in zip(one.lines, ours, theirs, strict=True) if a != b]
        edits = SequenceMatcher(None, ours, theirs).get_opcodes()
        return [line for edit, a, b, _, _ in edits if edit != "equal" for line in one.lines[a:b]]

    def _differ(self, one: Behaviour, other: Behaviour) -> bool:
        return bool(self._changed(one, other) or self._changed(other, one))

    def _values_differ(self, one: Behaviour, other: Behaviour) -> bool:
        return values("\n".join(one.lines)) != values("\n".join(other.lines))

    def _roles(self, line: str) -> set[str]:
        numbers, exact = values(line, exact=self.exact), self.exact
        alike = {x for each in self.ran for x in each.lines if values(x, exact=exact) == numbers}
        # A line that every release prints, such as `expected: 41`, is not a respelling of it.
        alike = {x for x in alike if not all(x in each.lines for each in self.ran)}
        by_value = all(tokens(each) == tokens(line) for each in alike)  # 41 is not always 41.0.
        return {*self.complaint.evidence.roles(line, exact=exact, by_value=by_value)}

    def _pattern(self, lines: Sequence[str]) -> str:
        return output_pattern(lines[-_MOST_LINES:], exact=self.exact)


def _prints(behaviour: Behaviour, pattern: str) -> bool:
    return bool(re.search(pattern, plain(behaviour.run.stdout), re.MULTILINE))


def _says_it_twice(line: str) -> bool:
    found = values(line)
    return bool(found) and found == 2 * found[: len(found) // 2]


def _series(release: str) -> tuple[int, int]:
    return version_key(release).major, version_key(release).minor
