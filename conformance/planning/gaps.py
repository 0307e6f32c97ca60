"""Fits a plan to the support gaps on record."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conformance.inputs.build import example_case
from conformance.ledger.matching import Ledger
from conformance.ledger.sightings import unseen
from conformance.planning.plan import Job


def with_one_expressible(jobs: Sequence[Job], ledger: Ledger) -> list[Job]:
    """Where each of a cell's programs meets a gap that another variant would not, it gets that too."""
    found, alike = list(jobs), defaultdict(list)
    for at, job in enumerate(jobs):
        if not (job.huge or job.stretched):
            alike[job.variant.op.name, job.variant.dtype].append(at)
    example = functools.cache(lambda at: example_case(jobs[at].variant))
    for (op, dtype), places in alike.items():
        for target in dict.fromkeys(target for at in places for target in jobs[at].targets):
            scoped = Ledger(
                gaps=tuple(g for g in ledger.gaps if g.when and g.covers(op, dtype, target))
            )
            planned = [at for at in places if target in jobs[at].targets]
            if scoped.gaps and all(scoped.foresees_gap(example(at)) for at in planned):
                free = next((at for at in places if not scoped.foresees_gap(example(at))), None)
                if free is not None:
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
