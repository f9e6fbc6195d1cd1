"""Wire a search to the probe, and show its range closing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from matrix.errors import InputError, suggest
from matrix.grid.measuring import keep_series, make_meter
from matrix.judge.signature import summary
from matrix.judge.trial import Observed
from matrix.model.lock import Request
from matrix.model.observation import LIST_CASES
from matrix.model.repro import Repro, Runnable
from matrix.report.wording import strip
from matrix.run.executor import Run
from matrix.run.outputs import with_inputs_only
from matrix.run.probe import Asked, Prober, listed_cases
from matrix.search.answer import Answer
from matrix.search.bisection import Plan, Search
from matrix.search.steps import measure_releases
from matrix.store.keys import request_key


class OldOutputError(Exception):
    """The search so far ran with these files beside the script, which it writes itself."""

    def __init__(self, outputs: Sequence[str]) -> None:
        self.outputs = outputs


def make_search(
    prober: Prober,
    runnable: Runnable,
    stored: Repro | None,
    arguments: tuple[str, ...],
    *,
    python: str,
) -> Search:
    """`stored` is the repro as the store is to keep it."""
    run = Run(runnable=runnable, arguments=arguments)
    index = prober.environments.index
    cases: set[str] = set()

    def probe(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Observed]:
        if stored:
            prober.register(runnable, stored)
        counts = zip(runs or [1] * len(requests), requests, strict=True)
        asked = [(replace(run, at_least=count), request) for count, request in counts]
        if runnable.repro.suite:
            return _probe_case(prober, asked, cases)
        observed = prober.probe(asked)
        seen = [(each.resolution, one) for each in observed for one in each.observations]
        if (trimmed := with_inputs_only(prober, run, seen)) is not runnable:
            raise OldOutputError(trimmed.repro.outputs)
        return observed

    return Search(
        runnable=runnable,
        probe=probe,
        resolve=lambda requests: [
            r.lock.packages if r and r.lock else {} for r in prober.resolve(requests)[0]
        ],
        releases=lambda package: index.releases(package, python),
        unavailable=lambda package: index.unavailable(package, python),
        budget=prober.settings.most_runs,
        width=prober.width,
        watch=lambda line, trials: prober.progress.status(strip(line, trials)),
    )


def measured(
    prober: Prober, search: Search, planned: Plan, arguments: tuple[str, ...] = (), *, keep: bool
) -> Answer:
    prober.progress.status(f"measuring {planned.scope.package}, one run at a time")
    answer = measure_releases(search, planned, make_meter(prober, search.runnable, arguments))
    if keep and answer.series:
        resolutions = {
            name: answer.trials[name].resolution
            for name in answer.versions
            if name in answer.trials
        }
        keep_series(prober, answer.repro.code, answer.series, resolutions)
    return answer


def _probe_case(prober: Prober, wanted: Sequence[Asked], seen: set[str]) -> list[Observed]:
    """Where the suite does not load, or has no such case, the release cannot be tested."""
    suite, (case,) = wanted[0][0].repro, wanted[0][0].arguments
    names = (case, case.removeprefix("test_"))  # the second as a test runner shows it

    def choose(listed: Collection[str]) -> list[str]:
        return [name for name in names if name in listed][:1]

    asked = [
        (replace(run, arguments=LIST_CASES, choose=choose), request) for run, request in wanted
    ]
    listed = prober.probe(asked)
    seen.update(name for each in listed for found in each.observations for name in found.cases)
    if seen and seen.isdisjoint(names):
        raise InputError(f"{suite.name} has no case {case!r}; {suggest(case, sorted(seen))}")
    ran = {request_key(p.resolution.request): p for p in prober.probe(listed_cases(asked, listed))}

    def absent(listing: Observed) -> Observed:
        failed = [summary(each) for each in listing.observations if each.failed]
        reason = f"the suite does not load: {failed[0]}" if failed else "the suite has no such case"
        return Observed(replace(listing.resolution, reason=listing.resolution.reason or reason))

    return [ran.get(request_key(each.resolution.request)) or absent(each) for each in listed]
