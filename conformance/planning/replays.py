"""Tries each finding's smallest input at the run's other opsets.

Those opsets get fewer programs, so a cell may pass only because none of them had the cause.
"""

import traceback
from collections.abc import Iterator

from conformance.backends.records import Target
from conformance.core.outcome import OVERRUNS
from conformance.files.cases import case_from
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Finding, Results


def replays(results: Results, settings: Settings) -> Iterator[Results]:
    """Each costs a program, so only cells that still pass are tried."""
    passing = grouped(
        ((cell.op, cell.backend, cell.dtype), cell.opset)
        for cell in results.cells
        if cell.status == "pass" and cell.opset and cell.op != GRAPH_OP
    )
    findings = [f for f in results.findings if _place(f) in passing and f.symptom not in OVERRUNS]
    if not findings:
        return
    ledger, backends = settings.ledger(), {each.name: each for each in settings.backends}
    with settings.pool(ledger) as pool:
        search = Search(pool, ledger, replay_options=settings.replay_options)
        for finding in findings:
            opsets = passing[_place(finding)]
            if targets := [backends[finding.backend].at(opset) for opset in opsets]:
                found = _replayed(finding, targets, search, settings)
                diverged = {cell.opset for cell in found.cells if cell.status in ("known", "fail")}
                passing[_place(finding)] = [opset for opset in opsets if opset not in diverged]
                yield found


def _place(finding: Finding) -> tuple[str, str, str]:
    return finding.op, finding.backend, finding.dtype


def _replayed(
    finding: Finding, targets: list[Target], search: Search, settings: Settings
) -> Results:
    """An exception here is the suite's own fault: backends raise theirs in another process."""
    try:
        case = case_from(finding.smallest.case, settings.catalogue)
        return search.run(case.variant(), targets, [case])
    except Exception:
        return Results(problems=(f"the replay of {finding.id}: {traceback.format_exc()}",))
