from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.shared.activations import sloped


@Definition
def prelu(p: Precision, input: Values, weight: Values) -> Tracked:
    """`w·x` where x < 0, and x elsewhere. NaN in the input propagates.

    Domain: weight holds one slope, or is 1-D with one for each channel. The channels are the
    input's axis 1; an input with fewer axes has one channel.

    Bound: one rounding where x < 0, and exact elsewhere. `max(x,0) + w·min(x,0)` is accepted, so
    NaN conforms where a slope that is not finite meets x ≥ 0, as it does for a zero slope at −inf.
    A comparison may read a negative subnormal as zero, and so let it through.

    Conventions: ONNX's PRelu broadcasts its slope from the last axis, so the slopes of a 4-D input
    have the shape `(C,1,1)` there.
    """
    x, slopes = read(p, "input", input), read(p, "weight", weight)
    domain.has_rank("weight", slopes, 0, 1)
    if slopes.value.size == 1:
        return sloped(x, slopes.reshape())
    domain.has_shape("weight", slopes, x.shape[1:2] or (1,))
    return sloped(x, slopes.reshape(x.shape[1], *[1] * (len(x.shape) - 2)))
