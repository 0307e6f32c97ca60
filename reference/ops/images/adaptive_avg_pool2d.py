from collections.abc import Sequence

import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.shared.pooling import Windows, global_mean, image_sizes


@Definition
def adaptive_avg_pool2d(
    p: Precision, input: Values, *, output_size: int | Sequence[int | None]
) -> Tracked:
    """Along an axis of n pixels, result i of m is the mean from `floor(i·n/m)` up to `ceil((i +
    1)·n/m)`. A size of None keeps n.

    Domain: input is `(N, C, H, W)` or `(C, H, W)`. Only N may be 0.

    Bound: that of `mean`, and one more rounding, for a kernel that divides by each side in turn.
    A single cell is `global_avg_pool`.
    """
    x = read(p, "input", input)
    sizes, given = image_sizes(x), domain.listed(output_size)
    if len(given) == 2:
        given = [size if count is None else count for size, count in zip(sizes, given, strict=True)]
    if (counts := domain.sizes("output_size", given, 2)) == (1, 1):
        return global_mean(x, 2)
    found = Windows.adaptive(sizes, counts).means(x)
    return found.within(p.u * found.size + np.minimum(found.size, p.tiny))
