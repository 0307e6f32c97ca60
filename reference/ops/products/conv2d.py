from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.convolutions import Sizes, convolution


@Definition
def conv2d(
    p: Precision,
    input: Values,
    weight: Values,
    bias: Values | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tracked:
    """The cross-correlation of each group of channels with its filters, over an input padded with
    zeros. padding may be valid or same, which puts an odd pixel at the end.

    Domain: input is `(N, C, H, W)` or `(C, H, W)`, weight `(O, C/groups, kh, kw)` and bias `(O,)`.
    Only N may be 0, and the dilated kernel fits the padded input.

    Bound: that of `linear`, on each window. Winograd's and Fourier's methods err more, and may not
    conform. A weight that is not finite may or may not meet the padding.
    """
    return convolution(p, 2, (input, weight, bias), stride, padding, dilation, groups)
