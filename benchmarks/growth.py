"""How the cost of a verdict grows with ten times the elements or the boxes, beside the op's own."""

import tracemalloc
from dataclasses import dataclass

from benchmarks import per_case
from conformance.core.case import Case
from conformance.core.variant import Variant
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import Dealer, DealtDraw
from conformance.search.search import Search

# An op, and the axis that grows, with its first length. The other axes have 4 elements.
AXES = (
    ("kl_div", "d1", 50_000),
    ("bce_with_logits", "d1", 50_000),
    ("embedding_bag", "width", 20_000),
    ("matmul", "k", 20_000),
    ("conv2d", "W", 1000),
    ("layer_norm", "d2", 1000),
    ("roi_align", "c", 1000),
    ("roi_align", "k", 1000),
    ("nms", "n", 1000),
)
_CASES = 10


@dataclass(frozen=True)
class Growth:
    """Each is a factor. `memory` is that of the reference and the judge."""

    seconds: float
    memory: float
    bare: float


def growth(search: Search, op: str, axis: str, length: int) -> Growth:
    small, large = (_costs(search, op, axis, each) for each in (length, 10 * length))
    return Growth(*(after / before for before, after in zip(small, large, strict=True)))


def _costs(search: Search, op: str, axis: str, length: int) -> tuple[float, int, float]:
    variant = per_case.variant_of(op)
    cases = [_sized(variant, axis, length, seed) for seed in range(_CASES)]
    seconds, _ = per_case.searched(search, variant, per_case.TARGET, cases)
    tracemalloc.start()
    try:
        for case in cases:
            search.run(variant, [per_case.TARGET], [case])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return seconds, peak, per_case.bare(cases, per_case.runtime_of(search, variant))


def _sized(variant: Variant, axis: str, length: int, seed: int) -> Case:
    draw = DealtDraw(variant, Dealer(seed))
    axes = (each for tensor in variant.inputs for each in tensor.axes if isinstance(each, str))
    draw.sizes.update(dict.fromkeys(axes, 4) | {axis: length})
    return drawn_case(draw)
