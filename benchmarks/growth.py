"""How the cost of a verdict grows with ten times the elements or the boxes, beside the op's own."""

import contextlib
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from conformance.backends.onnx import ort
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.case import Case
from conformance.core.variant import Variant
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import Dealer, DealtDraw
from conformance.ops import CATALOGUE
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
_TARGET = REGISTRY.backends["ort-dynamo"].at()
_PAIR: dict[str, tuple[int, ...]] = {"input": (2, 3), "target": (2, 3)}
# For each op: its attributes, and its inputs' ranks.
_MAIN: dict[str, tuple[dict[str, Any], dict[str, tuple[int, ...]]]] = {
    "kl_div": ({"reduction": "batchmean"}, _PAIR),
    "bce_with_logits": ({}, _PAIR),
    "roi_align": (
        {"output_size": (2, 3), "sampling_ratio": 2},
        {"input": (2, 3, 4, 5), "rois": (6, 5)},
    ),
    "nms": ({"iou_threshold": 0.5}, {"boxes": (3, 4), "scores": (3,)}),
    "embedding_bag": ({}, {"weight": (6, 3), "indices": (5,), "offsets": (2,)}),
    "matmul": ({}, {"input": (2, 3), "other": (3, 4)}),
    "conv2d": ({"padding": 1}, {"input": (2, 3, 8, 9), "weight": (4, 3, 3, 3), "bias": (4,)}),
    "layer_norm": (
        {"normalized_shape": (17,)},
        {"input": (2, 3, 17), "weight": (17,), "bias": (17,)},
    ),
}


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
    variant = _variant_of(op)
    cases = [_sized(variant, axis, length, seed) for seed in range(_CASES)]
    seconds = _searched(search, variant, cases)
    tracemalloc.start()
    try:
        for case in cases:
            search.run(variant, [_TARGET], [case])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return seconds, peak, _bare(search, variant, cases)


def _sized(variant: Variant, axis: str, length: int, seed: int) -> Case:
    draw = DealtDraw(variant, Dealer(seed))
    axes = (each for tensor in variant.inputs for each in tensor.axes if isinstance(each, str))
    draw.sizes.update(dict.fromkeys(axes, 4) | {axis: length})
    return drawn_case(draw)


def _variant_of(op: str) -> Variant:
    attrs, shapes = _MAIN[op]
    return Variant.of(CATALOGUE.ops[op], "float32", attrs, shapes, dict.fromkeys(shapes, "int64"))


def _searched(search: Search, variant: Variant, cases: Sequence[Case]) -> float:
    """The CPU seconds of this process and its workers."""
    search.run(variant, [_TARGET], cases[:1])  # Starts the workers, and builds.
    before = _cpu_seconds()
    search.run(variant, [_TARGET], cases)
    return _cpu_seconds() - before


def _cpu_seconds() -> float:
    workers = (child.cpu_times() for child in psutil.Process().children())
    return time.process_time() + sum(times.user + times.system for times in workers)


def _bare(search: Search, variant: Variant, cases: Sequence[Case]) -> float:
    program = Program(variant, _TARGET)
    runtime = ort.load(program.blueprint(), search.pool.model(program) or b"")
    before = time.process_time()
    for case in cases:
        with contextlib.suppress(Exception):  # A known divergence, such as a batch of no bags.
            runtime(dict(case.inputs))
    return time.process_time() - before
