import numpy as np

from reference.numerics import Array, Definition, Discrete, Precision, Tracked, Values, domain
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
    best = (windows.of(x, -np.inf).value == found.value[..., None]) & windows.inside
    places = np.broadcast_to(windows.flat, best.shape)

    def objection(given: Array) -> str | None:
        if given.shape != found.shape:
            return f"shape {given.shape} instead of {found.shape}"
        right = (best & (places == given[..., None])).any(-1) | np.isneginf(found.value)
        return None if right.all() else "a place does not hold the largest pixel of its window"

    return found, Discrete(
        np.take_along_axis(places, best.argmax(-1, keepdims=True), -1)[..., 0], objection
    )
