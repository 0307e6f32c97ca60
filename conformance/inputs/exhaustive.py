"""Every value of a dtype that has few enough."""

import numpy as np

from conformance.core.dtypes import numpy_dtype
from conformance.core.variant import Variant
from reference.numerics import Array


def every_value(variant: Variant) -> list[dict[str, Array]]:
    """For an op of one input: all 65,536 patterns of a 16-bit float, or all 256 codes."""
    (tensor,), dtype = variant.inputs, numpy_dtype(variant.dtype)
    if dtype.itemsize > 2 or variant.static is not None or not tensor.axes:
        return []
    patterns = np.arange(1 << 8 * dtype.itemsize).astype(f"u{dtype.itemsize}")
    return [{tensor.name: patterns.view(dtype).reshape(*[1] * (len(tensor.axes) - 1), -1)}]
