"""Judges the snippets of our ledger on generated inputs, on the backends that they are meant for."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.core.case import Case
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.ledger.sightings import known
from conformance.planning.plan import Job
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.results import Results
from reports.format.setup import ON_CPU


@dataclass(frozen=True)
class SnippetJob:
    entry: Entry
    job: Job

    @property
    def id(self) -> str:
        return f"{self.entry.id}-snippet"

    @property
    def cost(self) -> float:
        return self.job.cost


def snippet_jobs(settings: Settings) -> Iterable[SnippetJob]:
    """Only ours: nothing in a user's ledger is ever executed."""
    wanted = settings.use_ledger and not settings.depth.is_short
    backends = [
        b
        for b in settings.backends
        if b.source.language == "pytorch" and not b.runtime.module and b.runtime.setup == ON_CPU
    ]
    for entry in Ledger.load().entries if wanted and backends else ():
        if not (entry.cure and entry.cure.snippet and set(entry.ops) & set(settings.ops)):
            continue
        case, cure = entry.cured_case, entry.cure
        targets = [backend.at(cure.opset or entry.witness.opset) for backend in backends]
        if cure.backend:
            targets = [target for target in targets if target.backend.name == cure.backend]
        else:
            targets = [
                target for target in targets if entry.covers(case.op.name, case.dtype, target)
            ]
        if (
            targets
            and case.op.name in settings.ops
            and case.dtype in (settings.dtypes or [case.dtype])
        ):
            variant = dataclasses.replace(case.variant(), snippet=cure.snippet)
            yield SnippetJob(entry, Job(variant, tuple(targets), settings.examples))


def run_snippet(item: SnippetJob, cases: Iterable[Case], search: Search) -> Results:
    """No entry that the snippet claims to cure may excuse it. Its cases count in no cell."""
    snippet, ledger = item.job.variant.snippet, search.ledger
    others = tuple(e for e in ledger.entries if not (e.cure and e.cure.snippet == snippet))
    strict = Search(search.pool, Ledger(others, ledger.gaps), shrink_seconds=0.3)
    found = strict.run(item.job.variant, item.job.targets, cases)
    # Not every backend can build it.
    ran = [cell.backend for cell in found.cells if cell.cases or cell.weak]
    unsound = {f.backend: f.smallest.detail for f in found.new if f.backend in ran}
    sound = (backend for backend in ran if backend not in unsound)
    entry = replace(known(item.entry), snippet_sound=tuple(sound), snippet_unsound=unsound)
    return Results(run=found.run, ledger=(entry,))
