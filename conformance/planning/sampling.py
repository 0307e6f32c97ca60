"""Thins a plan to the sample profile: the programs that show most for their time."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import replace

from conformance.backends.records import Target
from conformance.core.opsets import HOME_OPSET
from conformance.core.variant import Variant
from conformance.inputs.build import example_case
from conformance.ledger.matching import Ledger
from conformance.planning import covering
from conformance.planning.plan import Job
from reports.format.grouping import grouped

_CHEAP = 0.1  # Seconds to build, below which a backend meets every attribute value.


def sampled(jobs: Sequence[Job], ledger: Ledger) -> list[Job]:
    """Each cell keeps a program: the first that is not known to meet a gap, if there is one."""
    example = functools.cache(lambda at: example_case(jobs[at].variant))
    places = [(at, job.variant, target) for at, job in enumerate(jobs) for target in job.targets]
    gaps = functools.cache(lambda op: [gap for gap in ledger.gaps if gap.when and op in gap.ops])
    kept = set()
    for (op, dtype, target), own in grouped(
        ((v.op.name, v.dtype, t), at) for at, v, t in places
    ).items():
        scoped = Ledger(gaps=tuple(gap for gap in gaps(op) if gap.covers(op, dtype, target)))
        free = (at for at in own if not (scoped.gaps and scoped.foresees_gap(example(at))))
        kept.add((next(free, own[0]), target))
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
    """Few backends run bfloat16, so what it meets does not count."""
    if variant.dtype == "bfloat16":
        return frozenset()
    is_static = variant.static is not None and target.opset in (None, HOME_OPSET)
    return frozenset([*variant.attrs.items(), tuple(t.name for t in variant.inputs), is_static])
