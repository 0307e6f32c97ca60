import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, domain


@Definition
def size(p: Precision, input: ArrayLike, *, dim: int) -> Bounded:
    """The length of the axis `dim`, as an int64 scalar. A negative `dim` counts from the end.

    Domain: `dim` names an axis of the input, whose values do not matter.

    Bound: exact.

    Conventions: ONNX's Size counts all elements. This op is its Shape, then Gather.
    """
    shape = np.shape(input)
    is_axis = -len(shape) <= domain.whole("dim", dim) < len(shape)
    domain.require(is_axis, f"dim must name an axis of shape {shape}, not {dim}")
    return Bounded.exact(np.array(shape[dim], np.int64))
