"""Compare two builds: run every source of cases, confirm what got worse, and merge the findings."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from matrix.builds.narrowing import Narrowing
from matrix.compare import sources
from matrix.compare.builds import Pair
from matrix.compare.changes import SEVERITY, Group, Result, cause_of, grouped, title_of
from matrix.compare.confirmation import Finding, confirm
from matrix.core.findings import Comparison
from matrix.core.utils import syntax
from matrix.core.versions import PLATFORM
from matrix.errors import InputError, MachineError
from matrix.subjects.model.back_end import BackEnds

SOURCES = ("onnx", "repros", "torch", "models")
"""The sources of cases, the most fruitful first."""


def compare_builds(
    pair: Pair, only: Sequence[str], skip: Collection[str], git: Narrowing
) -> tuple[Comparison, list[Finding]]:
    """Return what changed between the builds, and the findings behind its regressions."""
    results: dict[str, list[Result]] = {}
    findings: list[Finding] = []
    unconfirmed: dict[str, str] = {}
    notes = [f"skipped: {', '.join(name for name in SOURCES if name in skip)}"] if skip else []
    for name, batches in _sources(pair, only, skip):
        try:
            for batch in batches():
                results.setdefault(name, []).extend(batch)
                for group in grouped(each for each in batch if each.is_worse):
                    if why := _add(pair, group, findings, git):
                        unconfirmed |= {each.name: why for each in group.results}
        except (InputError, MachineError) as error:
            if name in SOURCES[:2]:
                raise
            # These need large downloads, and their failure must not lose what was found.
            notes.append(f"not all of the {name} cases could be run: {error}")
    every = [each for own in results.values() for each in own]
    if not any(each.outcomes[0] == "works" or each.is_fixed for each in every):
        _refuse_empty(pair, every, only)
    findings = sorted(_merged(findings), key=lambda f: SEVERITY.index(f.regression.outcome))
    old, new = pair.builds
    comparison = Comparison(
        package=pair.package,
        old=old.label,
        new=new.label,
        only=tuple(only),
        cases={
            name: count for name, own in results.items() if (count := sum(r.is_tested for r in own))
        },
        fixed=tuple(each.name for each in every if each.is_fixed),
        regressions=tuple(finding.regression for finding in findings),
        unconfirmed=unconfirmed,
        newly_wrong=tuple(each.name for each in every if each.is_newly_wrong),
        notes=tuple(notes),
        platform=PLATFORM,
        cpu=next((cpu for each in every for cpu in each.new.cpus), ""),
        time=time.time(),
    )
    return comparison, findings


def _sources(
    pair: Pair, only: Sequence[str], skip: Collection[str]
) -> Iterator[tuple[str, Callable[[], sources.Batches]]]:
    """Yield the sources that apply. A package that runs no model has only its repros."""
    every: dict[str, Callable[[], sources.Batches]] = {"repros": lambda: sources.repros(pair, only)}
    for back_end in BackEnds(pair.session).among([pair.package]):
        every["onnx"] = partial(sources.generated, pair, back_end, only)
        every["torch"] = partial(sources.torch_suite, pair, back_end, only)
        every["models"] = partial(sources.models, pair, back_end, only)
    return ((name, every[name]) for name in SOURCES if name in every and name not in skip)


def _add(pair: Pair, group: Group, findings: list[Finding], git: Narrowing) -> str:
    """Add a group to the finding that has its cause, or else as a new one. Return why not."""
    cause = cause_of(group.results[0])
    for finding in findings:
        if cause in map(cause_of, finding.results):
            finding.results.extend(group.results)
            return ""
    found = confirm(pair, group, git)
    pair.session.progress.status("")
    if isinstance(found, str):
        return found
    pair.session.progress(f"found: {found.regression.title}")
    findings.append(found)
    return ""


def _merged(findings: Sequence[Finding]) -> list[Finding]:
    """Merge each finding into an earlier one with the same cause, and update its lists."""
    kept: list[Finding] = []
    also: dict[int, list[str]] = {}
    for finding in findings:
        if earlier := next((each for each in kept if _same_cause(each, finding)), None):
            earlier.results.extend(finding.results)
            also.setdefault(id(earlier), []).append(finding.regression.title)
        else:
            kept.append(finding)
    merged = []
    for finding in kept:
        regression = finding.regression
        single = (r.operators[0] for r in finding.results if len(r.operators) == 1)
        operators = tuple(dict.fromkeys([*regression.operators, *single]))
        plainest_first = sorted(finding.results, key=lambda each: each.name.count("+"))
        generated = [each for each in plainest_first if each.operators]
        is_repro = finding.results[0].is_repro
        regression = replace(
            regression,
            title=regression.title if is_repro else title_of(generated, operators),
            cases=tuple(each.name for each in finding.results),
            operators=operators,
            notes=(*regression.notes, *(f"also: {title}" for title in also.get(id(finding), ()))),
        )
        merged.append(replace(finding, regression=regression))
    return merged


def _same_cause(earlier: Finding, later: Finding) -> bool:
    """Tell whether two findings have one proven commit, or else fail alike on one operator.

    The second is how a chain that shrank to one node, or a known repro, joins a generated case.
    """
    one, other = earlier.regression, later.regression
    if one.commit and other.commit:
        return one.commit.sha == other.commit.sha
    first = later.results[0]
    if one.outcome != other.outcome or len(first.operators) == 1:
        return False
    if first.is_repro:
        texts = " ".join(syntax.strings(syntax.parse(other.script)))
        return not set(one.operators).isdisjoint(re.findall(r"\w+", texts))
    return bool(other.operators) and set(other.operators) <= set(one.operators)


def _refuse_empty(pair: Pair, results: Sequence[Result], only: Sequence[str]) -> None:
    """Raise `InputError`, since "nothing broke" would say nothing where nothing worked."""
    if results:
        raise InputError(
            f"no case works on either build, so none could break ({results[0].name}: "
            f"{results[0].old.summary}); choose other cases or builds"
        )
    if only:
        raise InputError(f"--only: no case matches {' or '.join(only)}; try a glob like 'Reduce*'")
    raise InputError(
        f"{pair.package} has no repro and is no back end; add one to repros/, or give --backend"
    )
