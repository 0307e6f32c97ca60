"""Runs the minimal input of each ledger entry, to learn whether the entry still holds."""

from msgspec.structs import replace

from conformance import ops
from conformance.environment import known, unseen
from conformance.ledger.entries import Entry
from conformance.plan import HOME_OPSET
from conformance.program import Target
from conformance.search import Search
from conformance.settings import Settings
from reports.results import Results


def witness_target(entry: Entry, settings: Settings) -> Target | None:
    """Where the entry's witness runs, if the selection includes it."""
    witness = entry.witness
    backend = next(
        (b for b in settings.backends if b.name.lower() == witness.backend.lower()), None
    )
    if backend is None or not set(entry.ops) & set(settings.ops):
        return None
    case = entry.witness_case
    selected = case.op in settings.ops and case.dtype in (settings.dtypes or [case.dtype])
    if not (selected and backend.offers(case.op)):
        return None
    return Target(backend, (witness.opset or HOME_OPSET) if backend.has_opset else None)


def run_witness(entry: Entry, target: Target, search: Search) -> Results:
    """The entry's state, and any divergence of its witness that the ledger does not explain."""
    case = entry.witness_case
    found = search.run(ops.get(case.op).variant_of(case), [target], [case], foresee=False)
    cell = found.cells[0]
    if entry.id in cell.entries:
        state = "confirmed"
    else:
        proves_nothing = cell.status == "unsupported" or (entry.by_chance and not unseen(entry))
        state = "not run" if proves_nothing else "stale"
    return Results(
        run=found.run,
        findings=tuple(found.new),
        cells=(cell,) if found.new else (),
        ledger=(replace(known(entry), witness=state),),
    )
