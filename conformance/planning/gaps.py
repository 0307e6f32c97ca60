"""Fits a plan to the support gaps on record."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conformance.backends.records import Target
from conformance.inputs.build import example_case
from conformance.ledger.matching import Ledger
from conformance.ledger.sightings import unseen
from conformance.planning.plan import Job
from reports.format.grouping import grouped


class Foresight:
    """Tells from its example whether the program of one of these jobs will meet a gap."""

    def __init__(self, jobs: Sequence[Job], ledger: Ledger) -> None:
        self._jobs = jobs
        self._example = functools.cache(lambda at: example_case(jobs[at].variant))
        self._gaps = grouped((op, gap) for gap in ledger.gaps if gap.when for op in gap.ops)

    def first_free(self, places: Sequence[int], target: Target) -> int | None:
        """Among the jobs at these places, which share an op and a dtype."""
        variant = self._jobs[places[0]].variant
        op, dtype = variant.op.name, variant.dtype
        gaps = Ledger(gaps=tuple(g for g in self._gaps.get(op, ()) if g.covers(op, dtype, target)))
        free = (at for at in places if not (gaps.gaps and gaps.foresees_gap(self._example(at))))
        return next(free, None)


def with_one_expressible(jobs: Sequence[Job], ledger: Ledger) -> list[Job]:
    """Where each of a cell's programs meets a gap that another variant would not, it gets that too."""
    found, alike = list(jobs), defaultdict(list)
    for at, job in enumerate(jobs):
        if not (job.huge or job.stretched):
            alike[job.variant.op.name, job.variant.dtype].append(at)
    foresight = Foresight(jobs, ledger)
    for places in alike.values():
        for target in dict.fromkeys(target for at in places for target in jobs[at].targets):
            planned = [at for at in places if target in jobs[at].targets]
            if foresight.first_free(planned, target) is not None:
                continue
            if (free := foresight.first_free(places, target)) is not None:
                found[free] = replace(found[free], targets=(*found[free].targets, target))
    return found


def without_repeated_gaps(jobs: list[Job], ledger: Ledger) -> Iterator[Job]:
    """Tries one program in a cell that is recorded as never building."""
    sure = [gap for gap in ledger.gaps if gap.always and not unseen(gap)]
    tried = set()
    for job in jobs:
        cells = {target: (job.variant.op.name, job.variant.dtype, target) for target in job.targets}
        targets = tuple(target for target, cell in cells.items() if cell not in tried)
        on_cpu = (cell for target, cell in cells.items() if target.backend.runtime.setup.is_cpu)
        tried |= {cell for cell in on_cpu if any(gap.covers(*cell) for gap in sure)}
        if targets:
            yield replace(job, targets=targets)


def with_fixed_shapes(jobs: Sequence[Job], ledger: Ledger) -> list[Job]:
    """A backend that is known to need fixed shapes for a variant gets it with those, if the plan has it."""
    found = list(jobs)
    needy = [gap for gap in ledger.gaps if {"not": "static_shapes"} in gap.when]
    static = {
        replace(j.variant, static=None).id: at
        for at, j in enumerate(jobs)
        if j.variant.static is not None
    }
    for job in (job for job in jobs if job.variant.id in static and not job.stretched):
        variant, at = job.variant, static[job.variant.id]
        for target in (target for target in job.targets if target not in found[at].targets):
            scoped = Ledger(
                gaps=tuple(g for g in needy if g.covers(variant.op.name, variant.dtype, target))
            )
            if scoped.gaps and scoped.foresees_gap(example_case(variant)):
                found[at] = replace(found[at], targets=(*found[at].targets, target))
    return found
