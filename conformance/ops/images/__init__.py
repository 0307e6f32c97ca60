"""What the ops on images share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.core.op import Input, Shapes, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.ops.forms.arguments import each

BATCH: Shapes = {"input": (2, 3, 8, 9)}
SINGLE: Shapes = {"input": (3, 8, 9)}
IMAGE = {"input": Input("C H W | N C H W")}
LONGEST = {"N": 64, "C": 131, "D": 64, "H": 301, "W": 1103}


def choice(example: Shapes = BATCH, only: Sequence[str] = ("float32",), **attrs: Any) -> Space:
    """One choice of attributes that do not combine freely. `only=()` takes it in every dtype."""
    return Space([example], {name: [value] for name, value in attrs.items()}, dtypes=only)


def pooled_sizes(draw: Draw) -> None:
    """Down to the smallest image that has a window. With `ceil_mode`, it may be smaller than the kernel."""
    kernel, padding, dilation = (
        np.array(each(draw.attrs.get(name, 1))) for name in ("kernel_size", "padding", "dilation")
    )
    stride = np.array(each(draw.attrs["stride"] or draw.attrs["kernel_size"]))
    least = dilation * (kernel - 1) + 1 - 2 * padding - (stride - 1) * draw.attrs["ceil_mode"]
    shapes.images(draw, least.tolist(), 2 * int(stride.max()))
