"""LAMB's step and the quantized sigmoid."""

from typing import Any

import numpy as np

from benchmarks.faulty.base import (
    ATTRIBUTE,
    BOUNDARY,
    FORMULA,
    MEMORY,
    PRECISION,
    RANGE,
    Base,
    Step,
    brain,
    clamp,
    half,
    logistic,
    same,
)


def _lamb(
    a: Any,
    correction: Step = lambda beta, step: 1 - beta**step,
    below: Step = lambda v, epsilon: np.sqrt(v) + epsilon,
    square: Step = np.square,
) -> Any:
    m = a.beta1 * a.m + (1 - a.beta1) * a.grad
    v = a.beta2 * a.v + (1 - a.beta2) * square(a.grad)
    update = m / correction(a.beta1, a.step) / below(v / correction(a.beta2, a.step), a.epsilon)
    return update + a.weight_decay * a.param if a.use_weight_decay else update, v, m


def _quantized(
    a: Any,
    centred: Step = lambda codes, zero: codes.astype(np.float64) - zero,
    f: Step = logistic,
    to_whole: Step = np.rint,
    saturate: Step = np.clip,
) -> Any:
    steps = f(a.scale * centred(a.input, a.zero_point)) / a.output_scale
    ends = np.iinfo(a.dtype)
    codes = saturate(to_whole(steps) + a.output_zero_point, ends.min, ends.max)
    return codes.astype(np.int64).astype(a.dtype)


def _first_table_kept() -> Step:
    """A cache of lookup tables whose key leaves out the output's parameters."""
    tables: dict[Any, Any] = {}

    def kernel(input: Any, **attrs: Any) -> Any:
        table = CODES(input=np.arange(256).astype(input.dtype), **attrs)
        key = (input.dtype, attrs["scale"], attrs["zero_point"])
        return tables.setdefault(key, table)[input]

    return kernel


LAMB = Base("lamb_update", _lamb)
CODES = Base("quantized_sigmoid", _quantized)

KERNELS = (
    LAMB.step("epsilon under the root", FORMULA, below=lambda v, e: np.sqrt(v + e)),
    LAMB.step("epsilon as a floor", FORMULA, below=lambda v, e: np.maximum(np.sqrt(v), e)),
    LAMB.step("no bias correction", FORMULA, correction=lambda beta, step: 1),
    LAMB.step(
        "no correction after 1,000 steps",
        ATTRIBUTE,
        correction=lambda beta, step: 1 - beta**step * (step <= 1000),
    ),
    LAMB.step("squares in bfloat16", PRECISION, square=lambda g: brain(g * g)),
    LAMB.reads("step is uint16", ATTRIBUTE, step=lambda step: step % 65_536),
    LAMB.reads("ignores use_weight_decay", ATTRIBUTE, use_weight_decay=True),
    LAMB.reads("any weight decay is 0.01", ATTRIBUTE, weight_decay=lambda rate: rate and 0.01),
    LAMB.reads("clips the gradient at 10,000", RANGE, grad=clamp(1e4)),
    LAMB.writes_over("m", output=2),
    LAMB.assumes_contiguous("param"),
    CODES.step("rounds half away", BOUNDARY, to_whole=lambda x: np.floor(x + 0.5)),
    CODES.step("truncates", FORMULA, to_whole=np.trunc),
    CODES.step("wraps instead of saturating", BOUNDARY, saturate=same),
    CODES.step(
        "saturates at -127",
        BOUNDARY,
        saturate=lambda x, low, high: np.clip(x, max(low, -127), high),
    ),
    CODES.step("subtracts in 8 bits", RANGE, centred=lambda codes, zero: (codes - zero) * 1.0),
    CODES.step("clamps at 8", RANGE, f=lambda x: logistic(clamp(8)(x))),
    CODES.step("float16 sigmoid", PRECISION, f=lambda x: half(logistic(x))),
    CODES.reads("ignores output_scale", ATTRIBUTE, output_scale=1 / 256),
    CODES.fault("caches its table by the input's parameters", MEMORY, _first_table_kept()),
)
