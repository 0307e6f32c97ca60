"""CPU time for each further case on onnxruntime: opconform, a hand-written loop, and the bare call."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import hypothesis
import numpy as np
import psutil
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from conformance.backends.onnx import ort
from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import Runner
from conformance.backends.torch import eager
from conformance.core.case import Case
from conformance.core.variant import Variant
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import Dealer, DealtDraw
from conformance.inputs.strategies import stream
from conformance.ops import CATALOGUE
from conformance.search.search import Search
from reference.bounds import Array

TARGET = Target(REGISTRY.backends["ort-dynamo"], 18)
_PAIR: dict[str, tuple[int, ...]] = {"input": (2, 3), "target": (2, 3)}
# For each op: its attributes, its inputs' ranks, and the axis that grows, with its first length.
_MAIN: dict[str, tuple[dict[str, Any], dict[str, tuple[int, ...]], str, int]] = {
    "kl_div": ({"reduction": "batchmean"}, _PAIR, "d1", 5000),
    "bce_with_logits": ({}, _PAIR, "d1", 5000),
    "roi_align": (
        {"output_size": (2, 3), "sampling_ratio": 2},
        {"input": (2, 3, 4, 5), "rois": (6, 5)},
        "c",
        100,
    ),
    "nms": ({"iou_threshold": 0.5}, {"boxes": (3, 4), "scores": (3,)}, "n", 100),
    "embedding_bag": ({}, {"weight": (6, 3), "indices": (5,), "offsets": (2,)}, "width", 1000),
}
MAIN_OPS = tuple(_MAIN)


@dataclass(frozen=True)
class Costs:
    """In seconds. The export is in none of them."""

    opconform: float
    loop: float
    bare: float


def variant_of(op: str) -> Variant:
    attrs, shapes = _MAIN[op][:2]
    return CATALOGUE.ops[op].variant("float32", attrs, shapes, dict.fromkeys(shapes, "int64"))


def costs(op: str, search: Search, count: int) -> Costs:
    variant = variant_of(op)
    program, cases = Program(variant, TARGET), list(stream(variant, count, 0))
    runtime = ort.load(program.blueprint(), search.pool.model(program) or b"")
    return Costs(
        seconds_for_each_case(search, variant, stream(variant, count, 0)),
        _loop(cases, runtime, eager.load(program.blueprint(), None)),
        _bare(cases, runtime),
    )


def growth(op: str, search: Search) -> float:
    """How many times as long a case takes with ten times the elements."""
    variant, (axis, length) = variant_of(op), _MAIN[op][2:]
    small, large = (
        seconds_for_each_case(search, variant, _sized(variant, axis, size))
        for size in (length, 10 * length)
    )
    return large / small


def seconds_for_each_case(search: Search, variant: Variant, cases: Iterable[Case]) -> float:
    """Over this process and its workers. Only distinct inputs that were judged or excused count."""
    search.run(variant, [TARGET], stream(variant, 2, 1))  # Starts the workers, and builds.
    before = _cpu_seconds()
    (cell,) = search.run(variant, [TARGET], cases).cells
    return (_cpu_seconds() - before) / (cell.cases + cell.excused)


def _sized(variant: Variant, axis: str, size: int) -> Iterator[Case]:
    dealer = Dealer(0)
    for _ in range(100):
        draw = DealtDraw(variant, dealer)
        axes = (a for tensor in variant.inputs for a in tensor.axes if isinstance(a, str))
        draw.sizes.update(dict.fromkeys(axes, 4) | {axis: size})
        yield drawn_case(draw)


def _cpu_seconds() -> float:
    workers = (child.cpu_times() for child in psutil.Process(os.getpid()).children())
    return time.process_time() + sum(times.user + times.system for times in workers)


def _loop(cases: Sequence[Case], runtime: Runner, torch: Runner) -> float:
    """What one writes by hand: arrays from hypothesis, one export, and eager as the oracle."""
    seen = set[bytes]()

    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=len(cases),
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(st.data())
    def compare(data: st.DataObject) -> None:
        inputs = _drawn(data.draw, cases[data.draw(st.integers(0, len(cases) - 1))])
        seen.add(b"".join(array.tobytes() for array in inputs.values()))
        for actual, expected in zip(_tried(runtime, inputs), _tried(torch, inputs), strict=False):
            if actual.shape == expected.shape:
                np.allclose(actual, expected, rtol=1e-4, atol=1e-5, equal_nan=True)

    before = time.process_time()
    compare()
    return (time.process_time() - before) / len(seen)


def _drawn(draw: Callable[[Any], Any], template: Case) -> dict[str, Array]:
    """The template's shapes. Its indices and RoIs stay, which spares the loop making valid ones."""
    inputs = dict(template.inputs)
    for name, array in inputs.items():
        if array.dtype.kind == "f" and name != "rois":
            low, high = (0, 1) if name == "target" else (-100, 100)
            values = draw(
                arrays.arrays(np.float32, array.shape, elements=st.floats(low, high, width=32))
            )
            inputs[name] = np.sort(values) if name == "boxes" else values
    return inputs


def _bare(cases: Sequence[Case], runtime: Runner) -> float:
    before = time.process_time()
    for case in cases:
        _tried(runtime, dict(case.inputs))
    return (time.process_time() - before) / len(cases)


def _tried(runner: Runner, inputs: dict[str, Array]) -> Sequence[Array]:
    try:
        return runner(inputs)
    except Exception:  # A known divergence, such as a batch of no bags.
        return ()
