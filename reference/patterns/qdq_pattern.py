from collections.abc import Callable

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain, products
from reference.numerics.arithmetic import add, multiply
from reference.numerics.named import Values, read
from reference.ops.activations.leaky_relu import leaky_relu
from reference.ops.elementwise.sigmoid import sigmoid
from reference.ops.images.avg_pool2d import avg_pool2d
from reference.ops.images.max_pool2d import max_pool2d
from reference.ops.normalising.softmax import softmax
from reference.ops.products.conv2d import conv2d
from reference.patterns.constants import table
from reference.shared.activations import clipped
from reference.shared.quantization import (
    Dequantized,
    Quantized,
    as_a_term,
    before_a_bias,
    dequantized,
    quantized,
)

WIDTH, LIMITS = 8, (-1, 2)
STEP, OTHER_STEP, WEIGHT_STEP = np.float32(0.0371), np.float32(0.0113), np.float32(1 / 211)
ZEROS: dict[str, Array] = {"int8": np.array(-3, np.int8), "uint8": np.array(117, np.uint8)}
# No two weights add up to more than 128, so that no processor's products saturate.
CODES = (64 * table(WIDTH, WIDTH)).astype(np.int8)
FILTERS, BIAS = CODES.reshape(WIDTH, WIDTH, 1, 1), (table(WIDTH) / 3).astype(np.float32)
REAL_FILTERS = FILTERS / np.float32(131)
REAL_FILTERS[:, :4, 0, 0] = (1, -0.05, -0.97, 0.05)  # Nor do these, if they are quantized.


def result_step(inner: str) -> np.float32:
    """A probability has the step that a quantizer finds for the range from 0 to 1."""
    return np.float32(1 / 255 if inner in ("softmax", "sigmoid") else 0.0523)


def result_zero(inner: str, codes: str) -> Array:
    zero = ZEROS[codes]
    return np.full_like(zero, np.iinfo(zero.dtype).min) if inner in ("softmax", "sigmoid") else zero


def through_codes(x: Tracked, step: float | np.float32, zero: Array) -> Dequantized:
    scale = Tracked.exact(x.p, step)
    return dequantized(x.p, Quantized(quantized(x.p, x, scale, zero), zero, scale))


def weights(p: Precision, codes: Array) -> Dequantized:
    return dequantized(p, Quantized(codes, None, Tracked.exact(p, WEIGHT_STEP)))


def _convolved(x: Dequantized) -> Tracked:
    filters = weights(x.p, FILTERS)
    return before_a_bias(conv2d.formula(x.p, x, filters, BIAS), x, filters)


INNER: dict[str, Callable[[Dequantized], Tracked]] = {
    "conv": _convolved,
    "conv of real weights": lambda x: conv2d.formula(x.p, x, REAL_FILTERS),
    "matmul": lambda x: products.matmul(x, weights(x.p, CODES)),
    "softmax": lambda x: softmax.formula(x.p, x, dim=-1),
    "sigmoid": lambda x: sigmoid.formula(x.p, x),
    "leaky relu": lambda x: leaky_relu.formula(x.p, x, negative_slope=0.25),
    "clip": lambda x: clipped(x, *LIMITS),
    "average pool": lambda x: avg_pool2d.formula(x.p, x, kernel_size=(1, 3), stride=1),
    "max pool": lambda x: max_pool2d.formula(x.p, x, kernel_size=(1, 3), stride=1),
    "nothing": lambda x: x,
}
OF_TWO: dict[str, Callable[[Dequantized, Dequantized], Tracked]] = {
    "add": lambda x, other: add(as_a_term(x), as_a_term(other)),
    "mul": multiply,
}
WEIGHTS_ONLY = "matmul of real inputs"


@Definition
def qdq_pattern(
    p: Precision, input: Values, *, inner: str = "conv", codes: str = "int8"
) -> Tracked:
    """The input is quantized and dequantized, meets the `inner` node, and is quantized and dequantized
    again with another scale. A product's weights are dequantized int8 codes. In a matmul of real
    inputs, only they are codes. The second operand of a sum or a product of elements is the negated
    input, with a finer scale.

    Domain: input is `(N, 8, H, 8)`, and H is not 0.

    Bound: those of the steps, so near a tie two codes are right. A fused sum may scale its codes and
    zero points apart, and a fused product may round its bias to the step of its integer sums.
    """
    x = read(p, "input", input)
    domain.has_rank("input", x, 4)
    domain.has_shape("input", x, (x.shape[0], WIDTH, max(x.shape[2], 1), WIDTH))
    zero = ZEROS[domain.one_of("codes", codes, *ZEROS)]
    if domain.one_of("inner", inner, *INNER, *OF_TWO, WEIGHTS_ONLY) == WEIGHTS_ONLY:
        return products.matmul(x, weights(p, CODES))
    given = through_codes(x, STEP, zero)
    if inner in OF_TWO:
        found = OF_TWO[inner](given, through_codes(-x, OTHER_STEP, zero))
    else:
        found = INNER[inner](given)
    return through_codes(found, result_step(inner), result_zero(inner, codes))
