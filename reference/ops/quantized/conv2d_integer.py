from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, domain
from reference.shared import integer_products
from reference.shared.convolutions import Sizes, geometry_of


@Definition
def conv2d_integer(
    p: Precision,
    input: ArrayLike | Bounded,
    weight: ArrayLike | Bounded,
    input_zero_point: ArrayLike | Bounded | None = None,
    weight_zero_point: ArrayLike | Bounded | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Bounded:
    """The `conv2d` of `input − input_zero_point` and `weight − weight_zero_point`, in int32. So the
    padding stands for the zero point.

    Domain: that of `conv2d`, with a batch axis, and of `matmul_integer`. The input has one zero point,
    and the weight one, or one for each filter.

    Bound: none. It is exact.
    """
    x, w = integer_products.images(input, weight, input_zero_point, weight_zero_point)
    domain.has_rank("input", x.values, 4)
    domain.has_rank("weight", w.values, 4)
    at = geometry_of(x.values.shape, w.values.shape, stride, padding, dilation, groups)
    return integer_products.convolution(p, x, w, at)
