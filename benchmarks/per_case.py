"""CPU time for each further case: of `opconform run`, and of the plainest hand-written loop."""

import contextlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hypothesis
import numpy as np
import onnxruntime
import torch
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch.nn import functional

from benchmarks.timing import measured
from reference.numerics import Array

# Each takes two 4×8 arrays, of which the second lies in [0, 1].
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "kl_div": lambda x, y: functional.kl_div(x, y, reduction="batchmean"),
    "bce_with_logits": functional.binary_cross_entropy_with_logits,
    "l1_loss": functional.l1_loss,
    "matmul": lambda x, y: x @ y.T,
}
_FEW, _MANY = 200, 2000
_SELECTION = ("--backend", "ort-dynamo", "--dtype", "float32", "--opset", "18", "-n", "0")


@dataclass(frozen=True)
class Cost:
    """Seconds over all further cases, and over those that were neither excused nor only measured."""

    each: float
    judged: float


def of_opconform(op: str) -> Cost:
    """From two whole commands, after one that fills the cache."""
    _, few, many = (
        measured(["run", "--op", op, *_SELECTION, "--examples", str(count)])
        for count in (1, _FEW, _MANY)
    )

    def further(*counts: str) -> int:
        before, after = (
            sum(getattr(cell, name) for cell in each.results.cells for name in counts)
            for each in (few, many)
        )
        return int(after - before)

    seconds = many.cpu - few.cpu
    return Cost(seconds / further("cases", "excused", "weak"), seconds / further("cases"))


class _Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, op: str) -> None:
        super().__init__()
        self.function = FUNCTIONS[op]

    def forward(self, x: Any, y: Any) -> Any:
        return self.function(x, y)


def of_the_loop(op: str) -> float:
    """Arrays from hypothesis, one export, and `assert_close` against eager."""
    torch.set_num_threads(1)
    module, options = _Module(op).eval(), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Idle threads would spin, and flatter us.
    exported = torch.onnx.export(module, (torch.rand(4, 8), torch.rand(4, 8)), verbose=False)
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString(), options)

    def compare(x: Array, y: Array) -> None:
        (actual,) = session.run(None, {"x": x, "y": y})
        with contextlib.suppress(AssertionError):  # It would end the loop.
            expected = module(torch.from_numpy(x), torch.from_numpy(y))
            torch.testing.assert_close(torch.from_numpy(actual), expected, equal_nan=True)

    def seconds(count: int) -> float:
        reals = (st.floats(low, high, width=32) for low, high in ((-100, 100), (0, 1)))
        loop = hypothesis.given(*(arrays(np.float32, (4, 8), elements=each) for each in reals))(
            compare
        )
        before = time.process_time()
        hypothesis.settings(max_examples=count, database=None, deadline=None)(loop)()
        return time.process_time() - before

    return statistics.median(seconds(_MANY) - seconds(_FEW) for _ in range(3)) / (_MANY - _FEW)
