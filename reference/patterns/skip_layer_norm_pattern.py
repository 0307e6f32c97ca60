import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.numerics.arithmetic import add
from reference.ops.normalising.layer_norm import layer_norm
from reference.patterns.constants import table

MISSES = ("none", "bias", "axis", "shared skip", "one scale", "used twice")
WIDTH, ROWS = 8, 3


@Definition
def skip_layer_norm_pattern(
    p: Precision, input: Values, skip: Values, *, miss: str = "none"
) -> Tracked | tuple[Tracked, Tracked]:
    """Add and LayerNormalization. A `miss` changes one thing: a constant bias is added first, the
    norm takes in the rows too, the skip is the first row of each image, there is one scale for all,
    or the sum is a second output.

    Domain: both are `(N, 3, 8)`.

    Bound: that of `add`, carried through that of `layer_norm`.
    """
    x, other = read(p, "input", input), read(p, "skip", skip)
    domain.one_of("miss", miss, *MISSES)
    domain.has_shape("input", x, (*x.shape[:1], ROWS, WIDTH))
    domain.has_shape("skip", other, x.shape)
    both = summed(p, x, other, miss)
    shape = (ROWS, WIDTH) if miss == "axis" else (WIDTH,)
    weight, bias = (
        np.broadcast_to(each, shape)
        for each in (table(1 if miss == "one scale" else WIDTH), table(WIDTH, start=9))
    )
    found = layer_norm.formula(p, both, weight, bias, normalized_shape=shape, eps=1e-3)
    return (found, both) if miss == "used twice" else found


def summed(p: Precision, x: Tracked, skip: Tracked, miss: str) -> Tracked:
    x = add(x, Tracked.exact(p, table(WIDTH, start=20))) if miss == "bias" else x
    return add(x, skip[:, :1] if miss == "shared skip" else skip)
