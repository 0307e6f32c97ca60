"""A model of how inductor lowers quantize_per_tensor on the CPU."""

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import any_of, changed_answer, in_dtype
from conformance.ledger.shared.conversions import Conversion, with_codes
from reference.numerics import Array, Bounded, Precision


@changed_answer
def converts_without_a_clamp(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """It adds the zero point, with one rounding or two, and converts the sum to the dtype through int32.
    A vector loop rounds to even and saturates. A scalar one rounds a half away from zero and wraps around;
    16 bits have only that one, and it truncates them.
    """
    given, dtype = Conversion.of(case), answer.value.dtype
    product, ends = given.input * in_dtype("float32", 1 / given.scale), np.iinfo(dtype)
    found, half = [], 0.5 * (dtype.itemsize == 1)
    for steps in (product, in_dtype("float32", product)):
        real = in_dtype("float32", steps + given.zero)
        found.append(_in_int32(np.trunc(real + np.copysign(half, real))).astype(dtype))
        if half:
            found += [
                np.clip(x, ends.min, ends.max) for x in (_in_int32(np.rint(real)), np.rint(real))
            ]
    return any_of(with_codes(answer, codes.astype(float)) for codes in found)


def _in_int32(whole: Array) -> Array:
    return np.where(np.abs(whole) < 2**31, whole, -(2**31)).astype(np.int64)
