"""Tries each cause's smallest input at the run's other opsets.

Those opsets get fewer programs, so a cell may lack a cause only because none of its programs had it.
"""

import itertools
import math
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from conformance.backends.records import Target
from conformance.core.outcome import OVERRUNS
from conformance.files.cases import case_from
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Cell, Finding, Results
from reports.output import escaped

_REPLAYS_WORTH_A_THREAD = 20  # Each has workers of its own to start.


@dataclass(frozen=True)
class Replay:
    """The smallest input of this finding, which other backends' findings may share."""

    finding: Finding
    targets: tuple[Target, ...]


def replays_of(results: Results, settings: Settings) -> list[Replay]:
    """An opset at which the backend ran nothing of the op is left out."""
    cells = (cell for cell in results.cells if cell.status != "unsupported")
    ran = grouped((_place(cell), cell.opset) for cell in cells if cell.opset)
    findings = (f for f in results.findings if f.op != GRAPH_OP and f.symptom not in OVERRUNS)
    by_cause = grouped(((_place(f), f.entry or f.symptom), f) for f in findings)
    backends = {escaped(each.name): each for each in settings.backends}
    by_input: dict[str, Replay] = {}
    for (place, _), alike in by_cause.items():
        least = min(alike, key=lambda finding: finding.smallest.size)
        opsets = set(ran.get(place, ())).difference(*(finding.opsets for finding in alike))
        earlier = by_input.get(least.smallest.file, Replay(least, ())).targets
        if targets := (*earlier, *map(backends[least.backend].at, sorted(opsets))):
            by_input[least.smallest.file] = Replay(least, tuple(dict.fromkeys(targets)))
    return list(by_input.values())


def replayed(results: Results, settings: Settings, workers: int) -> Iterator[Results]:
    """Threads do, since the time goes to building programs, which other processes do."""
    replays, stop = replays_of(results, settings), threading.Event()
    left = iter(replays)  # A list's iterator gives each item to one thread.
    # The earlier evidence has every backend's answer, and its blame rests on those.
    earlier = {finding.id: finding for finding in results.findings}

    def work() -> list[Results]:
        ledger = settings.ledger()
        with settings.pool(ledger) as pool:
            search = Search(pool, ledger, replay_options=settings.replay_options, settled=earlier)
            wanted = itertools.takewhile(lambda _: not stop.is_set(), left)
            return [_results(replay, search, settings) for replay in wanted]

    count = min(max(workers, 1), math.ceil(len(replays) / _REPLAYS_WORTH_A_THREAD))
    threads = ThreadPoolExecutor(max(count, 1))
    try:
        for future in [threads.submit(work) for _ in range(count)]:
            yield from future.result()
    finally:
        stop.set()
        threads.shutdown(wait=False)


def _place(record: Cell | Finding) -> tuple[str, str, str]:
    return record.op, record.backend, record.dtype


def _results(replay: Replay, search: Search, settings: Settings) -> Results:
    """An exception here is the suite's own fault: backends raise theirs in another process."""
    try:
        case = case_from(replay.finding.smallest.case, settings.catalogue)
        return search.run(case.variant(), replay.targets, [case])
    except Exception:
        return Results(problems=(f"the replay of {replay.finding.id}: {traceback.format_exc()}",))
