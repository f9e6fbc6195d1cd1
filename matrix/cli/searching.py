"""Wire a search to the door, and show its range closing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matrix.cli.console import Console
from matrix.errors import InputError, suggest
from matrix.grid import case_tasks
from matrix.lock import Request
from matrix.observation import LIST_CASES
from matrix.probe import Prober, Task
from matrix.progress import plural
from matrix.repro import Repro, Runnable
from matrix.run.job import Job
from matrix.search.bisection import Search
from matrix.search.history import open_gaps
from matrix.signature import summary
from matrix.trial import Probed, Trial

_MARKS = {"pass": "+", "bug": "x", "other": "?", "untestable": "/"}


def make_search(
    prober: Prober,
    console: Console,
    runnable: Runnable,
    stored: Repro | None,
    *,
    case: str | None,
    python: str,
) -> Search:
    """`stored` is the repro as the store is to keep it."""
    job = Job(runnable=runnable, arguments=runnable.repro.arguments(case))
    cases: set[str] = set()

    def probe(requests: Sequence[Request]) -> list[Probed]:
        if stored:
            prober.store.add_repro(stored)
        tasks = [Task(job=job, request=request) for request in requests]
        return _probe_case(prober, tasks, cases) if runnable.repro.suite else prober.probe(tasks)

    def watch(package: str, versions: Sequence[str], trials: Mapping[str, Trial]) -> None:
        console.status(_strip(package, versions, trials), always=True)

    return Search(
        runnable=runnable,
        probe=probe,
        releases=lambda package: prober.workshop.index.releases(package, python),
        unavailable=lambda package: prober.workshop.index.unavailable(package, python),
        watch=watch,
    )


def _probe_case(prober: Prober, tasks: Sequence[Task], seen: set[str]) -> list[Probed]:
    """Where the suite does not load, or has no such case, the release cannot be tested."""
    suite, (case,) = tasks[0].job.runnable.repro, tasks[0].job.arguments
    names = (case, case.removeprefix("test_"))  # the second as a test runner shows it
    job = replace(
        tasks[0].job,
        arguments=LIST_CASES,
        choose=lambda listed: [name for name in names if name in listed][:1],
    )
    listings = [replace(task, job=job) for task in tasks]
    listed = prober.probe(listings)
    seen.update(name for each in listed for run in each.attempts for name in run.cases)
    if seen and seen.isdisjoint(names):
        raise InputError(f"{suite.name} has no case {case!r}; {suggest(case, sorted(seen))}")
    probed = {p.resolution.request.id: p for p in prober.probe(case_tasks(listings, listed))}

    def absent(listing: Probed) -> Probed:
        failed = [summary(run) for run in listing.attempts if run.failed]
        reason = f"the suite does not load: {failed[0]}" if failed else "the suite has no such case"
        return Probed(replace(listing.resolution, reason=listing.resolution.reason or reason))

    return [probed.get(each.resolution.request.id) or absent(each) for each in listed]


def _strip(package: str, versions: Sequence[str], trials: Mapping[str, Trial]) -> str:
    """Such as `onnx 1.15.0 [x..x...+.+] 1.24.0: 3 releases left between 1.16.2 and 1.18.0`."""
    tested = {n: trials[v].judgement for n, v in enumerate(versions) if v in trials}
    marks = "".join(_MARKS[tested[n].verdict] if n in tested else "." for n in range(len(versions)))
    left = [
        f"{plural(right - left - 1, 'release')} left between {versions[left]} and {versions[right]}"
        for left, right in open_gaps(tested)
    ]
    state = "; ".join(left) or ("narrowed" if tested else plural(len(versions), "release"))
    return f"{package} {versions[0]} [{marks}] {versions[-1]}: {state}"
