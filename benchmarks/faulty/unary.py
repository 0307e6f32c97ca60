"""Elementwise functions and their gradients."""

import math
from typing import Any

import numpy as np

from benchmarks.faulty.base import (
    ATTRIBUTE,
    BOUNDARY,
    FORMULA,
    LENGTH,
    MEMORY,
    PRECISION,
    RANGE,
    SHAPE,
    Base,
    Step,
    clamp,
    logistic,
    single,
)


def _sigmoid(a: Any, f: Step = logistic) -> Any:
    return f(a.input)


def _exp(a: Any, f: Step = np.exp) -> Any:
    return f(a.input)


def _relu(a: Any, larger: Step = np.maximum) -> Any:
    return larger(a.input, 0)


def _relu_grad(a: Any, passes: Step = lambda x: x > 0) -> Any:
    return np.where(passes(a.input), a.grad_output, 0)


def _per_channel(w: Any, x: Any) -> Any:
    return w.reshape(()) if w.size == 1 else w.reshape(-1, *[1] * (x.ndim - 2))


def _sloped(x: Any, w: Any) -> Any:
    return np.where(x < 0, w * x, x)


def _prelu(a: Any, slopes: Step = _per_channel, f: Step = _sloped) -> Any:
    return f(a.input, slopes(a.weight, a.input))


def _near(x: Any, terms: int = 52) -> Any:
    factors = (x * x / (4 * k * (k + 1)) for k in range(1, terms))
    term = total = x / 2
    for factor in factors:
        term = term * factor
        total = total + term
    return total * np.exp(-x)


def _far(x: Any, terms: int = 30) -> Any:
    term = total = 1 / np.sqrt(x) / math.sqrt(2 * math.pi)
    for k in range(1, terms):
        term = term / x * (4 * k * (k - 1) - 3) / (8 * k)
        total = total + term
    return total


def _i1e(a: Any, is_near: Step = lambda x: x < 22, near: Step = _near, far: Step = _far) -> Any:
    x = np.abs(a.input)
    return np.copysign(np.where(is_near(x), near(x), far(x)), a.input)


def _truncated(x: Any) -> Any:
    """Keeps ten bits of a float32's fraction, as TensorFloat-32 does."""
    return (x.view(np.uint32) & 0xFFFFE000).view(x.dtype) if x.dtype == np.float32 else x


def _remembered() -> Step:
    """A scratch buffer for each shape, which is cleared only when it is made."""
    buffers: dict[Any, Any] = {}

    def larger(x: Any, zero: int) -> Any:
        out = buffers.setdefault((x.shape, x.dtype), np.zeros_like(x))
        np.copyto(out, x, where=~(x <= zero))
        return out

    return larger


def _last_block_lost(y: Any, a: Any) -> Any:
    """The last block's length is taken as n % 256, which is 0 for a full one."""
    if y.size % 256 == 0:
        y.reshape(-1)[-256:] = 0
    return y


def _first_written(y: Any, count: int) -> Any:
    out = np.empty(y.shape, y.dtype)
    out.reshape(-1)[:count] = y.reshape(-1)[:count]
    return out


SIGMOID = Base("sigmoid", _sigmoid)
EXP = Base("exp", _exp)
EXP_GRAD = Base("exp_grad", lambda a: a.grad_output * np.exp(a.input))
NEG = Base("neg", lambda a: -a.input)
ONES = Base("ones_like", lambda a: np.ones_like(a.input))
RELU = Base("relu", _relu)
RELU_GRAD = Base("relu_grad", _relu_grad)
PRELU = Base("prelu", _prelu)
I1E = Base("bessel_i1e", _i1e, np.float64)

KERNELS = (
    SIGMOID.step("exp(x) / (1 + exp(x))", RANGE, f=lambda x: np.exp(x) / (1 + np.exp(x))),
    SIGMOID.step("by tanh", PRECISION, f=lambda x: 0.5 + 0.5 * np.tanh(x / 2)),
    *(SIGMOID.reads(f"clamps at {limit}", RANGE, input=clamp(limit)) for limit in (15, 50, 100)),
    SIGMOID.step("is 1 above 15", RANGE, f=lambda x: np.where(x > 15, 1, logistic(x))),
    SIGMOID.step(
        "is linear below 0.01", RANGE, f=lambda x: np.where(abs(x) < 0.01, 0.5 + x / 4, logistic(x))
    ),
    SIGMOID.step("has no branch for -20", BOUNDARY, f=lambda x: np.where(x == -20, 0, logistic(x))),
    SIGMOID.in_float32(),
    SIGMOID.skips_tail(8),
    SIGMOID.then("loses a full last block of 256", LENGTH, _last_block_lost),
    EXP.reads("clamps at 88", RANGE, input=lambda x: np.minimum(x, 88)),
    EXP.step(
        "is 0 below -87",
        RANGE,
        f=lambda x: np.where(x < -87, 0, np.exp(x)) if x.itemsize == 4 else np.exp(x),
    ),
    EXP.step("log2(e) to six digits", PRECISION, f=lambda x: np.exp2(x * 1.44269)),
    EXP.step(
        "saturates at the largest number",
        BOUNDARY,
        f=lambda x: np.minimum(np.exp(x), np.finfo(x.dtype).max),
    ),
    EXP.then("stops after 65,536 elements", LENGTH, lambda y, a: _first_written(y, 65_536)),
    EXP.assumes_contiguous("input"),
    EXP.writes_over("input"),
    EXP_GRAD.reads("takes the input for the output", FORMULA, input=np.log),
    EXP_GRAD.reads("clamps at 80", RANGE, input=clamp(80)),
    EXP_GRAD.reads("truncates the gradient to ten bits", PRECISION, grad_output=_truncated),
    EXP_GRAD.assumes_contiguous("grad_output"),
    NEG.in_float32(),
    NEG.skips_tail(64),
    NEG.then("returns a 0-d result as 1-D", SHAPE, lambda y, a: np.atleast_1d(y)),
    NEG.then(
        "folds axes past the fourth",
        SHAPE,
        lambda y, a: y.reshape(*y.shape[:3], math.prod(y.shape[3:])) if y.ndim > 4 else y,
    ),
    ONES.then("is always float32", SHAPE, lambda y, a: single(y)),
    ONES.then("x * 0 + 1", BOUNDARY, lambda y, a: a.input * (y - y) + y),
    ONES.then("leaves the last element unwritten", MEMORY, lambda y, a: _first_written(y, -1)),
    RELU.step("swallows NaN", BOUNDARY, larger=np.fmax),
    RELU.step("(x + |x|) / 2", RANGE, larger=lambda x, zero: (x + np.abs(x)) / 2),
    RELU.step("keeps a stale scratch buffer", MEMORY, larger=_remembered()),
    RELU.skips_tail(16, axis=-1),
    RELU_GRAD.step(">= for >", BOUNDARY, passes=lambda x: x >= 0),
    RELU_GRAD.step(
        "passes at -0.0", BOUNDARY, passes=lambda x: (x > 0) | ((x == 0) & np.signbit(x))
    ),
    RELU_GRAD.step("compares with 1e-12", RANGE, passes=lambda x: x > 1e-12),
    RELU_GRAD.step("compares in float32", PRECISION, passes=lambda x: single(x) > 0),
    RELU_GRAD.writes_over("grad_output"),
    PRELU.step("max(x, w * x)", FORMULA, f=lambda x, w: np.maximum(x, w * x)),
    PRELU.reads("uses the first slope alone", ATTRIBUTE, weight=lambda w: w[:1]),
    PRELU.reads("holds 64 slopes", LENGTH, weight=lambda w: np.resize(w[:64], w.shape)),
    PRELU.step(
        "counts the channel axis from the end",
        SHAPE,
        slopes=lambda w, x: w[:, None, None] if x.ndim > 4 else _per_channel(w, x),
    ),
    PRELU.assumes_contiguous("input"),
    I1E.then("is even", FORMULA, lambda y, a: np.abs(y)),
    I1E.step("power series up to 60", RANGE, is_near=lambda x: x < 60),
    I1E.step("asymptotic series from 8", RANGE, is_near=lambda x: x < 8),
    I1E.step("six asymptotic terms", PRECISION, far=lambda x: _far(x, 6)),
    I1E.step("wrong branch at 3.75", BOUNDARY, is_near=lambda x: (x < 22) & (x != 3.75)),
    I1E.step(
        "one bad interval of a table",
        RANGE,
        near=lambda x: np.where((x >= 11) & (x < 11.0625), _near(x, 12), _near(x)),
    ),
)
