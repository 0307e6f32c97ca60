from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision
from reference.shared import integer_products


@Definition
def matmul_integer(
    p: Precision,
    input: ArrayLike | Bounded,
    other: ArrayLike | Bounded,
    input_zero_point: ArrayLike | Bounded | None = None,
    other_zero_point: ArrayLike | Bounded | None = None,
) -> Bounded:
    """The `matmul` of `input − input_zero_point` and `other − other_zero_point`, in int32. A sum that
    leaves that range wraps around.

    Domain: both hold integer codes of up to 16 bits, and each zero point has its codes' dtype. It is
    one number, or one for each row of input or each column of other.

    Bound: none. It is exact.
    """
    a = integer_products.operand("input", input, input_zero_point, -1)
    return integer_products.product(
        p, a, integer_products.operand("other", other, other_zero_point, -2)
    )
