from reference.numerics import Definition, Discrete, Precision, Tracked, Values, domain
from reference.shared.convolutions import Sizes
from reference.shared.pooling import image_sizes, sliding
from reference.shared.rows import ordered


@Definition
def max_pool2d(
    p: Precision,
    input: Values,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tracked | tuple[Tracked, Discrete]:
    """The largest pixel of each window, over an input padded with −inf. `ceil_mode` adds a last
    window that reaches past the padding, unless it would start in the padding. `return_indices`
    adds each pixel's place in its own flattened channel.

    Domain: input is `(N, C, H, W)` or `(C, H, W)`, without NaN. Only N may be 0. padding is at most
    half of the kernel.

    Bound: exact. Any of equal pixels may be named, and any place for a window that has no pixel
    above −inf.

    Conventions: ONNX's MaxPool counts places across the whole batch.
    """
    x = ordered(p, input)
    windows = sliding(image_sizes(x), kernel_size, stride, padding, dilation, ceil_mode)
    found = windows.maxima(x)
    if not domain.flag("return_indices", return_indices):
        return found
    return found, windows.places_of(x, found, windows.flat)
