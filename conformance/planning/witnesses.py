"""Runs the minimal input of each ledger entry, to learn whether the entry still holds."""

import dataclasses

from msgspec.structs import replace

from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.outcome import FATAL
from conformance.ledger.entries import Entry
from conformance.ledger.sightings import known, unseen
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.results import Results
from reports.format.severity import error_of


def witness_target(entry: Entry, settings: Settings) -> Target | None:
    """Where the entry's witness runs, if the selection includes it."""
    witness = entry.witness
    backend = {b.name.lower(): b for b in settings.backends}.get(witness.backend.lower())
    if backend is None or not set(entry.ops) & set(settings.ops):
        return None
    case = entry.witness_case(settings.catalogue)
    selected = case.op.name in settings.ops and case.dtype in (settings.dtypes or [case.dtype])
    if not (selected and backend.offers(case.op.name)):
        return None
    # Elsewhere, or under wider bounds, its silence would prove nothing.
    return backend.at(witness.opset) if entry.is_seen_on(backend.runtime.setup) else None


def run_witness(entry: Entry, case: Case, target: Target, search: Search) -> Results:
    """The entry's state, and any divergence of its witness that the ledger does not explain."""
    # A copy remembers no findings, so an earlier job's worst case cannot pass for the witness's.
    afresh = dataclasses.replace(search)
    found = afresh.run(case.variant(), [target], [case], foresee=False)
    cell = found.cells[0]
    if set(FATAL) & set(entry.symptoms):
        # If it survived, its heap may be spoiled.
        search.pool.stop(target.backend.runtime.worker_name)
    if entry.id in cell.entries:
        state = "confirmed"
    else:
        proves_nothing = cell.status in ("unsupported", "error") or (
            entry.by_chance and not unseen(entry)
        )
        state = "not run" if proves_nothing else "stale"
    whole = next(each for each in search.ledger.entries if each.id == entry.id)
    return Results(
        run=found.run,
        problems=found.problems,
        findings=tuple(found.new),
        cells=(cell,) if found.new else (),
        ledger=(replace(known(whole), witness=state, error=_error(entry, found)),),
    )


def _error(entry: Entry, found: Results) -> float | None:
    """Only an entry's first witness is shown with it, and so only that one is measured."""
    own = (f for f in found.findings if f.entry == entry.id and not entry.alias)
    errors = (error_of(finding.symptom, finding.worst) for finding in own)
    return max((error for error in errors if error is not None), default=None)
