"""Wire a search to the probe, and show its range closing."""

from collections.abc import Sequence
from dataclasses import replace

from matrix.errors import InputError, suggest
from matrix.judge.signature import summary
from matrix.judge.trial import Observed
from matrix.model.lock import Request
from matrix.model.observation import LIST_CASES
from matrix.model.repro import Repro, Runnable
from matrix.report.wording import strip
from matrix.run.executor import Run
from matrix.run.probe import Prober, listed_cases
from matrix.search.bisection import Search
from matrix.store.keys import request_key


def make_search(
    prober: Prober, runnable: Runnable, stored: Repro | None, *, case: str | None, python: str
) -> Search:
    """`stored` is the repro as the store is to keep it."""
    run = Run(runnable=runnable, arguments=runnable.repro.arguments(case))
    index = prober.environments.index
    cases: set[str] = set()

    def probe(requests: Sequence[Request]) -> list[Observed]:
        if stored:
            prober.store.add_repro(stored)
        if runnable.repro.suite:
            return _probe_case(prober, run, requests, cases)
        return prober.probe([(run, request) for request in requests])

    return Search(
        runnable=runnable,
        probe=probe,
        releases=lambda package: index.releases(package, python),
        unavailable=lambda package: index.unavailable(package, python),
        watch=lambda line, trials: prober.progress.status(strip(line, trials)),
    )


def _probe_case(
    prober: Prober, run: Run, requests: Sequence[Request], seen: set[str]
) -> list[Observed]:
    """Where the suite does not load, or has no such case, the release cannot be tested."""
    (case,) = run.arguments
    names = (case, case.removeprefix("test_"))  # the second as a test runner shows it
    listing = replace(
        run, arguments=LIST_CASES, choose=lambda own: [n for n in names if n in own][:1]
    )
    asked = [(listing, request) for request in requests]
    listed = prober.probe(asked)
    seen.update(name for each in listed for found in each.observations for name in found.cases)
    if seen and seen.isdisjoint(names):
        raise InputError(f"{run.repro.name} has no case {case!r}; {suggest(case, sorted(seen))}")
    ran = {request_key(p.resolution.request): p for p in prober.probe(listed_cases(asked, listed))}

    def absent(listing: Observed) -> Observed:
        failed = [summary(each) for each in listing.observations if each.failed]
        reason = f"the suite does not load: {failed[0]}" if failed else "the suite has no such case"
        return Observed(replace(listing.resolution, reason=listing.resolution.reason or reason))

    return [ran.get(request_key(each.resolution.request)) or absent(each) for each in listed]
