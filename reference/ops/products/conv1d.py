from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.convolutions import Sizes, convolution


@Definition
def conv1d(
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
    """`conv2d` along one axis.

    Domain: input is `(N, C, L)` or `(C, L)`, and weight `(O, C/groups, k)`.

    Bound: that of `conv2d`.
    """
    return convolution(p, 1, (input, weight, bias), stride, padding, dilation, groups)
