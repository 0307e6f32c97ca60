"""Arrays that wait on disk, so that memory does not grow with a model's depth."""

import tempfile
import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np

from reference.numerics import Array


class DiskArrays:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[Hashable, tuple[int, np.dtype[Any], tuple[int, ...]]] = {}
        self._objects: dict[Hashable, Array] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places or key in self._objects

    def __setitem__(self, key: Hashable, array: Array) -> None:
        if array.dtype.hasobject:
            self._objects[key] = array
            return
        self._places[key] = self._file.seek(0, 2), array.dtype, array.shape
        self._file.write(array.tobytes())

    def __getitem__(self, key: Hashable) -> Array:
        if key in self._objects:
            return self._objects[key]
        start, dtype, shape = self._places[key]
        self._file.seek(start)
        content = self._file.read(int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(content, dtype).reshape(shape)
