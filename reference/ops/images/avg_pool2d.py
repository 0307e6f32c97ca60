from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.shared.convolutions import Sizes
from reference.shared.pooling import image_sizes, sliding


@Definition
def avg_pool2d(
    p: Precision,
    input: Values,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tracked:
    """The mean of each window of `max_pool2d`. With `count_include_pad` the padding counts as
    zeros, but never what `ceil_mode` adds beyond it. `divisor_override` takes the place of the
    count.

    Domain: input is `(N, C, H, W)` or `(C, H, W)`. Only N may be 0. padding is at most half of the
    kernel.

    Bound: that of `mean`.

    Conventions: ONNX's AveragePool leaves the padding out by default.
    """
    x = read(p, "input", input)
    windows = sliding(image_sizes(x), kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override is not None:
        domain.require(
            domain.whole("divisor_override", divisor_override), "divisor_override must not be 0"
        )
        return windows.means(x, divisor_override)
    counts_padding = domain.flag("count_include_pad", count_include_pad)
    return windows.means(x, windows.counts(padding if counts_padding else 0))
