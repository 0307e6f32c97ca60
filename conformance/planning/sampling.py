"""Thins a plan to the sample profile: the programs that show most for their time."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from conformance.backends.records import Target
from conformance.core.opsets import HOME_OPSET
from conformance.core.variant import Variant
from conformance.ledger.matching import Ledger
from conformance.planning import covering
from conformance.planning.gaps import Foresight
from conformance.planning.plan import Job, values_met
from reports.format.grouping import grouped

_CHEAP = 0.1  # Seconds to build, below which a backend meets every attribute value.


def sampled(jobs: Sequence[Job], ledger: Ledger) -> list[Job]:
    """Each cell keeps a program: the first that is not known to meet a gap, if there is one."""
    places = [(at, job.variant, target) for at, job in enumerate(jobs) for target in job.targets]
    cells = grouped(((v.op.name, v.dtype, t), at) for at, v, t in places)
    foresight, kept = Foresight(jobs, ledger), set()
    for (*_, target), own in cells.items():
        free = foresight.first_free(own, target)
        kept.add((own[0] if free is None else free, target))
    cheap = (((v.op.name, t), at) for at, v, t in places if t.backend.cost < _CHEAP)
    for (_, target), own in grouped(cheap).items():
        meets = {at: _meets(jobs[at].variant, target) for at in own}
        met = frozenset[Hashable]().union(*(meets[at] for at in own if (at, target) in kept))
        kept |= {(at, target) for at in covering.cover([(at, meets[at] - met) for at in own])}
    found = (
        replace(job, targets=tuple(t for t in job.targets if (at, t) in kept))
        for at, job in enumerate(jobs)
    )
    return [job for job in found if job.targets]


def _meets(variant: Variant, target: Target) -> frozenset[Hashable]:
    is_static = variant.static is not None and target.opset in (None, HOME_OPSET)
    return (met := values_met(variant)) and met | {is_static}
