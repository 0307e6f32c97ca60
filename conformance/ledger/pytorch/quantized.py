"""Models of PyTorch's decomposed quantization."""

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import changed_answer, in_dtype
from conformance.ledger.shared.conversions import Conversion, with_codes
from reference.numerics import Bounded, Precision


@changed_answer
def multiplies_by_a_short_reciprocal(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """It has the scale's dtype. The product is in float32."""
    given = Conversion.of(case)
    steps = in_dtype("float32", given.input * in_dtype(case.dtype, 1 / given.scale))
    return with_codes(answer, given.grid.nearest(np.rint(steps) + given.zero))


@changed_answer
def quantizes_groups_in_the_dtype(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """The reciprocal, the product, and the sum with the zero point. Only that is rounded to a code."""
    given = Conversion.of(case)
    steps = in_dtype(case.dtype, given.input * in_dtype(case.dtype, 1 / given.scale))
    return with_codes(answer, given.grid.nearest(in_dtype(case.dtype, steps + given.zero)))
