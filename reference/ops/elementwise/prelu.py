import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, Definition, Precision, domain
from reference.numerics.factors import times
from reference.shared.elementwise import or_passed_through


@Definition
def prelu(p: Precision, input: ArrayLike, weight: ArrayLike) -> Bounded:
    """`w·x` where x < 0, and x elsewhere. NaN in the input propagates.

    Domain: weight holds one slope, or is 1-D with one for each channel. The channels are the
    input's axis 1; an input with fewer axes has one channel.

    Bound: one rounding where x < 0, and exact elsewhere. `max(x,0) + w·min(x,0)` is accepted, so
    NaN conforms where a slope that is not finite meets x ≥ 0, as it does for a zero slope at −inf.
    A comparison may read a negative subnormal as zero, and so let it through.

    Conventions: ONNX's PRelu broadcasts its slope from the last axis, so the slopes of a 4-D input
    have the shape `(C,1,1)` there.
    """
    x = p.real("input", input)
    w = _slopes(p.real("weight", weight), x.shape)
    value = np.where(x < 0, times(w, x), x)
    scale = np.abs(value)
    found = Bounded(
        value=value,
        scale=scale,
        bound=np.where(x < 0, p.error(1) * scale + p.tiny, 0),
        indeterminate=((x >= 0) & ~np.isfinite(w)) | (np.isneginf(x) & (w == 0)),
    )
    return or_passed_through(p, found, x)


def _slopes(weight: Array, shape: tuple[int, ...]) -> Array:
    """The weight, shaped to broadcast along the channels."""
    domain.has_rank("weight", weight, 0, 1)
    if weight.size == 1:
        return weight.reshape(())
    domain.has_shape("weight", weight, shape[1:2] or (1,))
    return weight.reshape(weight.size, *[1] * (len(shape) - 2))
