import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain
from reference.numerics.convolution import Geometry, convolve_transposed
from reference.shared.convolutions import Sizes, bias_of, images


@Definition
def conv_transpose2d(
    p: Precision,
    input: Values,
    weight: Values,
    bias: Values | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tracked:
    """The gradient of `conv2d` with respect to its input: each pixel adds its multiple of the
    filter to the result. padding cuts each side, and output_padding lengthens the end.

    Domain: weight is `(C, O/groups, kh, kw)`. output_padding is below the stride or the dilation,
    and the result has a pixel.

    Bound: that of `conv2d`.
    """
    x, w, batched = images(p, 2, input, weight, groups)
    domain.require(
        x.shape[1] == w.shape[0], f"input must have {w.shape[0]} channels, not {x.shape[1]}"
    )
    steps, gaps = domain.sizes("stride", stride, 2), domain.sizes("dilation", dilation, 2)
    sides, extra = (
        domain.sizes("padding", padding, 2, 0),
        domain.sizes("output_padding", output_padding, 2, 0),
    )
    domain.require(
        (extra < np.maximum(steps, gaps)).all(),
        "output_padding must be below the stride or the dilation",
    )
    spans = np.subtract(x.shape[2:], 1) * steps + np.subtract(w.shape[2:], 1) * gaps + extra
    domain.require(
        (spans >= np.multiply(sides, 2)).all(), "padding must leave a pixel of the result"
    )
    at = Geometry(steps, [(side, side) for side in sides], gaps, groups)
    found = convolve_transposed(x, w, bias_of(p, bias, w.shape[1] * groups), at, extra)
    return found if batched else found[0]
