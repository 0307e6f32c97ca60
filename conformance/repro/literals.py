"""Arrays as Python expressions that keep every bit."""

import io
import pprint
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conformance.files.arrays import number_from, shortest
from reference.numerics import Array

_MOST_LISTED = 64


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
        """Not by `np.savez`, whose own arguments have names that a graph's tensor may have."""
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, array in self.stored.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        return file.getvalue()


def dtype_literal(name: str) -> str:
    return "ml_dtypes.bfloat16" if name == "bfloat16" else f"np.{name}"


def _numbers(values: Any) -> Any:
    return [_numbers(each) for each in values] if isinstance(values, list) else number_from(values)


def _wrapped(values: Any) -> str:
    return pprint.pformat(values, width=84, compact=True).replace("\n", "\n        ")
