import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import add, multiply
from reference.numerics.named import Values, read, unknown
from reference.numerics.selections import maximum
from reference.ops.images.pad import pad
from reference.ops.normalising.batch_norm import batch_norm
from reference.ops.products.conv2d import conv2d
from reference.patterns.constants import table
from reference.shared.activations import clipped
from reference.shared.pooling import sliding

THEN = (
    "batch norm",
    "relu",
    "relu and clip",
    "hard sigmoid",
    "scale",
    "bias",
    "residual",
    "max pool",
)
MISSES = ("none", "along the width", "used twice", "padded", "padded with ones")
CHANNELS, WIDTH = 8, 8


@Definition
def conv_pattern(
    p: Precision, input: Values, *, then: str = "batch norm", miss: str = "none"
) -> Tracked | tuple[Tracked, Tracked]:
    """A 3×3 Conv with constant weights, and `then` one more step. The max pool is 2×2, after a Pad
    of zeros. A `miss` changes one thing: the scale or bias runs along the width and not the
    channels, the Conv's result is a second output, or a Pad of zeros or of ones does its padding.

    Domain: input is `(N, 8, H, 8)`.

    Bound: that of `conv2d`, carried through the step. A step that is folded into the weights rounds
    each of them.
    """
    x = read(p, "input", input)
    domain.one_of("then", then, *THEN)
    domain.one_of("miss", miss, *MISSES)
    domain.has_rank("input", x, 4)
    domain.has_shape("input", x, (x.shape[0], CHANNELS, x.shape[2], WIDTH))
    weight, bias = (
        Tracked.exact(p, table(CHANNELS, CHANNELS, 3, 3)),
        Tracked.exact(p, table(CHANNELS, start=3)),
    )
    if then in ("batch norm", "scale"):
        weight, bias = (each.within(p.error(3) * each.size) for each in (weight, bias))
    grown = pad.formula(p, x, pad=(1, 1, 1, 1), value=float(miss == "padded with ones"))
    plain = conv2d.formula(p, grown, weight, bias)
    found = _step(
        then,
        plain,
        x,
        table(WIDTH, start=5) if miss == "along the width" else table(CHANNELS, 1, 1, start=5),
    )
    # Folded weights are up to 16 times as large, and their sum may overflow.
    found = unknown(
        found, np.array(16 * weight.size[0].sum() * x.size.max(initial=0) > p.accumulator.largest)
    )
    return (found, plain) if miss == "used twice" else found


def _step(then: str, y: Tracked, x: Tracked, numbers: Array) -> Tracked:
    p = y.p
    match then:
        case "batch norm":
            mean, variance, weight, bias = (table(CHANNELS, start=8 * at) for at in range(4))
            found = batch_norm.formula(p, y, mean, np.abs(variance), weight, bias, eps=2.0**-7)
            return found.within(
                p.error(8)
                * (np.abs(mean * weight) / np.sqrt(np.abs(variance)) + np.abs(bias))[:, None, None]
            )
        case "relu":
            return maximum(y, 0)
        case "relu and clip":
            return clipped(maximum(y, 0), -1, 2)
        case "hard sigmoid":
            return clipped(add(multiply(y, 0.25), 0.375), 0, 1)
        case "scale":
            return multiply(y, Tracked.exact(p, numbers))
        case "max pool":
            grown = pad.formula(p, y, pad=(1, 1, 1, 1))
            found = sliding(grown.shape[-2:], 2, None, 0, 1, False).maxima(grown)
            return unknown(found, np.isnan(found.value))  # NaN in a maximum has no meaning.
    # Folded into the sum, the term may be added first.
    term = x if then == "residual" else Tracked.exact(p, numbers)
    return add(y, term.within(CHANNELS * 9 * p.u_acc * term.size, 1 / 9))
