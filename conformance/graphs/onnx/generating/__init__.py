"""Generates small valid ONNX graphs."""

import contextlib

import numpy as np

from conformance.core.graph_case import GraphCase
from conformance.core.seeds import seed_for
from conformance.graphs.onnx.truth import expected
from conformance.graphs.trials import Expectation, Wanted
from reports.format.graphs import node_from

_LINES = (
    "Relu(@)|Neg(@)|Add(@, c)|Mul(c, @)|Sub(@, d)|Div(@, d)|Clip(@, lo, hi)|Transpose(@)|Sigmoid(@)"
)


def generated(seed: int, number: int, wanted: Wanted) -> Expectation:
    rng = np.random.default_rng(seed_for(seed, f"graph {number}"))
    while True:
        lines = rng.choice(_LINES.split("|"), rng.integers(2, 7))
        nodes = tuple(
            node_from(f"t{i + 1} = {each.replace('@', f't{i}')}") for i, each in enumerate(lines)
        )
        constants = {
            name: np.array(rng.choice([0, 1, -1, 2, 0.5]), np.float32)
            for name in ("c", "d", "lo", "hi")
        }
        inputs = {"t0": rng.standard_normal((2, 3), np.float32)}
        with contextlib.suppress(ValueError):
            found = expected(GraphCase(18, nodes, inputs, constants, (nodes[-1].name,)).pruned())
            if not found.truth.is_weak:
                return found
