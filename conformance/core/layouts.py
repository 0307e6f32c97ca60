"""Memory layouts. A case stores C-ordered arrays and the name of the layout to hand them over in."""

from collections.abc import Mapping

import numpy as np

from reference.numerics import Array
from reference.numerics.quick import record

LAYOUTS = ("strided", "transposed", "channels_last", "offset", "broadcast")
CONSTANT = "constant"  # Part of an ONNX graph, as a model's weights are. Elsewhere it is plain.


@record
class Operands:
    """All that a worker is told of a case."""

    inputs: Mapping[str, Array]
    layouts: Mapping[str, str]

    def arrays(self) -> dict[str, Array]:
        """Copies of the inputs, as a backend gets them."""
        return {name: laid_out(a.copy(), self.layouts.get(name)) for name, a in self.inputs.items()}

    @property
    def constants(self) -> tuple[str, ...]:
        return tuple(name for name, layout in self.layouts.items() if layout == CONSTANT)

    def fingerprint(self) -> int:
        """Tells the cases of one variant apart, within one process, at half the cost of a digest."""
        contents = [(array.shape, array.tobytes()) for array in self.inputs.values()]
        return hash((*sorted(self.layouts.items()), *contents))


def fits(layout: str, array: Array) -> bool:
    if layout == "broadcast":
        return array.ndim > 0 and array.size > 0 and array.tobytes() == _first(array).tobytes()
    return array.ndim >= {"transposed": 2, "channels_last": 3}.get(layout, 1)


def laid_out(array: Array, layout: str | None) -> Array:
    """The same values in that layout. Gaps hold a value that a kernel must not read."""
    if layout is None or layout == CONSTANT or not fits(layout, array):
        return array
    if layout == "broadcast":
        return _first(array)
    if layout == "transposed":
        return np.asfortranarray(array)
    if layout == "channels_last":
        return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)
    # Index gaps hold 0, which is at least in range for a kernel that does read them.
    gap = 0 if array.dtype.kind == "i" else 77
    if layout == "strided":
        view = np.full((*array.shape, 2), gap, array.dtype)[..., 1]
    else:
        view = np.full(array.size + 1, gap, array.dtype)[1:].reshape(array.shape)
    view[...] = array
    return view


def laid_like(array: Array) -> Array:
    """A copy with the same strides. None of them may be negative."""
    span = sum(
        max(size - 1, 0) * step for size, step in zip(array.shape, array.strides, strict=True)
    )
    memory = np.full(span // array.itemsize + 1, 77, array.dtype)
    copy = np.ndarray(array.shape, array.dtype, memory.view(np.uint8), strides=array.strides)
    copy[...] = array
    return copy


def _first(array: Array) -> Array:
    first = array[:1].copy()
    return np.ndarray(
        array.shape, array.dtype, first.view(np.uint8), strides=(0, *first.strides[1:])
    )
