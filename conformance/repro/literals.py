"""Arrays as Python expressions that keep every bit."""

import io
import pprint
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conformance.arrays import number_from, shortest
from conformance.case import Case
from conformance.layouts import fits
from reference.precision import Array

_MOST_LISTED = 64
_LAYOUTS = {
    "transposed": "np.asfortranarray(x)",
    "channels_last": "np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)",
    "strided": "np.stack([np.full_like(x, {gap}), x], -1)[..., 1]",
    "offset": "np.insert(x, 0, {gap})[1:].reshape(x.shape)",
    "broadcast": "np.lib.stride_tricks.as_strided(x[:1].copy(), x.shape, (0, *x.strides[1:]))",
}


@dataclass
class Literals:
    """`stored` collects the arrays that are too large to list, which the script reads as `DATA`."""

    stored: dict[str, Array] = field(default_factory=dict)

    def of(self, array: Array, name: str) -> str:
        array = np.asarray(array, order="C")
        dtype, bits = dtype_literal(array.dtype.name), array.view(f"u{array.itemsize}")
        if not array.size:
            return f"np.zeros({array.shape}, {dtype})"
        if array.size > _MOST_LISTED and (bits != bits.flat[0]).any():
            plain = array.dtype.name != "bfloat16"  # An .npz file cannot name that dtype.
            self.stored[name] = array if plain else bits
            return f'DATA["{name}"]' + ("" if plain else f".view({dtype})")
        listed = array if array.size <= _MOST_LISTED else array.ravel()[0, ...]
        start = "np.array(" if listed is array else f"np.full({array.shape}, "
        values = _numbers(shortest(listed))
        if np.array(values, array.dtype).tobytes() == listed.tobytes():
            return f"{start}{_wrapped(values)}, {dtype})"
        # A NaN with a sign or a payload.
        return f'{start}{_wrapped(listed.view(bits.dtype).tolist())}, "{bits.dtype}").view({dtype})'

    def archive(self) -> bytes:
        np.savez_compressed(file := io.BytesIO(), **self.stored)  # type: ignore[arg-type]
        return file.getvalue()


def dtype_literal(name: str) -> str:
    return "ml_dtypes.bfloat16" if name == "bfloat16" else f"np.{name}"


def layouts(case: Case) -> dict[str, tuple[str, str]]:
    """For each input that has one, its layout and the expression that puts an array `x` in it."""
    return {
        name: (layout, _LAYOUTS[layout].format(gap=0 if array.dtype.kind == "i" else 77))
        for name, array in case.inputs.items()
        if (layout := case.layouts.get(name)) and fits(layout, array)
    }


def _numbers(values: Any) -> Any:
    return [_numbers(each) for each in values] if isinstance(values, list) else number_from(values)


def _wrapped(values: Any) -> str:
    return pprint.pformat(values, width=84, compact=True).replace("\n", "\n        ")
