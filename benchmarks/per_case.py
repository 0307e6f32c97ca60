"""CPU time for each further case on onnxruntime: opconform, a hand-written loop, and the bare call."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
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
from conformance.inputs.strategies import stream
from conformance.ops import CATALOGUE
from conformance.search.search import Search
from reference.numerics import Array
from reports.format.results import Cell

TARGET = Target(REGISTRY.backends["ort-dynamo"], 18)
_TRACED = Target(REGISTRY.backends["ort-torchscript"], 18)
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
MAIN_OPS = tuple(_MAIN)


@dataclass(frozen=True)
class Costs:
    """In seconds. The export is in none of them."""

    opconform: float
    loop: float
    bare: float


def variant_of(op: str) -> Variant:
    attrs, shapes = _MAIN[op]
    return Variant.of(CATALOGUE.ops[op], "float32", attrs, shapes, dict.fromkeys(shapes, "int64"))


def costs(op: str, search: Search, count: int) -> Costs:
    """Only distinct inputs that were judged or excused count."""
    variant = variant_of(op)
    cases, runtime = list(stream(variant, count, 0)), runtime_of(search, variant)
    seconds, cell = searched(search, variant, TARGET, stream(variant, count, 0))
    loop = _loop(st.data(), partial(_drawn, cases), count, runtime, _eager(variant))
    return Costs(seconds / (cell.cases + cell.excused), loop, bare(cases, runtime))


def strictest_costs(search: Search, count: int) -> Costs:
    """Of `bce_with_logits`. Only judged cases count, and the loop draws fixed 4×8 arrays."""
    variant = variant_of("bce_with_logits")
    cases, runtime = list(stream(variant, count, 0)), runtime_of(search, variant, _TRACED)
    seconds, cell = searched(search, variant, _TRACED, stream(variant, count, 0))
    fixed = st.fixed_dictionaries({name: _reals(name, (4, 8)) for name in _PAIR})
    loop = _loop(fixed, dict, count, runtime, _eager(variant))
    return Costs(seconds / cell.cases, loop, bare(cases, runtime))


def runtime_of(search: Search, variant: Variant, target: Target = TARGET) -> Runner:
    program = Program(variant, target)
    return ort.load(program.blueprint(), search.pool.model(program) or b"")


def _eager(variant: Variant) -> Runner:
    return eager.load(Program(variant, TARGET).blueprint(), None)


def searched(
    search: Search, variant: Variant, target: Target, cases: Iterable[Case]
) -> tuple[float, Cell]:
    """With the CPU seconds of this process and its workers."""
    search.run(variant, [target], stream(variant, 2, 1))  # Starts the workers, and builds.
    before = _cpu_seconds()
    (cell,) = search.run(variant, [target], cases).cells
    return _cpu_seconds() - before, cell


def _cpu_seconds() -> float:
    workers = (child.cpu_times() for child in psutil.Process(os.getpid()).children())
    return time.process_time() + sum(times.user + times.system for times in workers)


def _loop(
    strategy: st.SearchStrategy[Any],
    inputs_of: Callable[[Any], dict[str, Array]],
    count: int,
    runtime: Runner,
    torch: Runner,
) -> float:
    """What one writes by hand: arrays from hypothesis, one export, and eager as the oracle."""
    seen = set[bytes]()

    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def compare(drawn: Any) -> None:
        inputs = inputs_of(drawn)
        seen.add(b"".join(array.tobytes() for array in inputs.values()))
        for actual, expected in zip(_tried(runtime, inputs), _tried(torch, inputs), strict=False):
            if actual.shape == expected.shape:
                np.allclose(actual, expected, rtol=1e-4, atol=1e-5, equal_nan=True)

    before = time.process_time()
    compare()
    return (time.process_time() - before) / len(seen)


def _drawn(cases: Sequence[Case], data: st.DataObject) -> dict[str, Array]:
    """The shapes of one case. Its indices and RoIs stay, which spares the loop making valid ones."""
    inputs = dict(cases[data.draw(st.integers(0, len(cases) - 1))].inputs)
    for name, array in inputs.items():
        if array.dtype.kind == "f" and name != "rois":
            values = data.draw(_reals(name, array.shape))
            inputs[name] = np.sort(values) if name == "boxes" else values
    return inputs


def _reals(name: str, shape: tuple[int, ...]) -> st.SearchStrategy[Array]:
    low, high = (0, 1) if name == "target" else (-100, 100)
    return arrays.arrays(np.float32, shape, elements=st.floats(low, high, width=32))


def bare(cases: Sequence[Case], runtime: Runner) -> float:
    before = time.process_time()
    for case in cases:
        _tried(runtime, dict(case.inputs))
    return (time.process_time() - before) / len(cases)


def _tried(runner: Runner, inputs: dict[str, Array]) -> Sequence[Array]:
    try:
        return runner(inputs)
    except Exception:  # A known divergence, such as a batch of no bags.
        return ()
