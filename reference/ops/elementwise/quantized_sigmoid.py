from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain


@ByHand
def quantized_sigmoid(
    p: Precision,
    input: ArrayLike,
    *,
    scale: float,
    zero_point: int,
    output_scale: float = 1 / 256,
    output_zero_point: int = 0,
) -> Bounded:
    """`round(sigmoid(x) / output_scale) + output_zero_point` for `x = scale·(input − zero_point)`.
    Halves round to even, and the result saturates to codes of the input's dtype.

    Domain: uint8 or int8 codes. Both scales are positive and finite, and both zero points are codes
    of the input's dtype.

    Bound: the exact code, or any that an error of float32 arithmetic before the rounding gives. That
    error is one function and five roundings of the quotient: two in the sigmoid, and the output
    scale, its reciprocal and the product. Two roundings of x add `2·|x|·(1 − sigmoid(x))·u` of it,
    and adding the zero point first adds one rounding of that sum. Where x is 0 and the output scale
    is a power of two all of it is exact, so a half must go to even.

    Conventions: the default output parameters are the fixed ones of Caffe2 and of PyTorch's quint8.
    With int8 they saturate from a sigmoid of one half; an `output_zero_point` of −128 does not.
    """
    codes = np.asarray(input)
    is_codes = codes.dtype in (np.uint8, np.int8)
    domain.require(is_codes, f"input must hold uint8 or int8 codes, not {codes.dtype}")
    least, most = np.iinfo(codes.dtype).min, np.iinfo(codes.dtype).max
    for name, point in (("zero_point", zero_point), ("output_zero_point", output_zero_point)):
        domain.number(name, domain.whole(name, point), least, most)
    x = (codes.astype(p.work) - zero_point) * domain.positive("scale", scale)
    step = domain.positive("output_scale", output_scale)

    steps = 1 / (1 + np.exp(-x)) / step
    exponent = 2 * p.u_acc * np.nan_to_num(np.abs(x) / (1 + np.exp(x)), posinf=0)
    slack = (p.error(6, functions=1) + exponent) * steps + p.tiny / step
    slack = slack + p.u * abs(int(output_zero_point))
    slack = np.where((x == 0) & (np.frexp(step)[0] == 0.5) | np.isinf(steps), 0, slack)

    def quantized(values: Array) -> Array:
        return np.asarray(np.clip(np.rint(values) + output_zero_point, least, most), codes.dtype)

    def beside_a_tie() -> Iterator[Bounded]:
        yield from (Bounded.exact(quantized(steps + side * slack)) for side in (-1, 1))

    return replace(
        Bounded.exact(quantized(steps)),
        alternatives=beside_a_tie,
        leeway="the value is within rounding of a tie between two codes",
    )
