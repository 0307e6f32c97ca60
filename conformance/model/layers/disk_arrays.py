"""Arrays that wait on disk, so that memory does not grow with a model's depth."""

import pickle
import tempfile
import weakref
from collections.abc import Hashable

from reference.numerics import Array


class DiskArrays:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: dict[Hashable, int] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._starts

    def __setitem__(self, key: Hashable, array: Array) -> None:
        self._starts[key] = self._file.seek(0, 2)
        pickle.dump(array, self._file, pickle.HIGHEST_PROTOCOL)

    def __getitem__(self, key: Hashable) -> Array:
        self._file.seek(self._starts[key])
        return pickle.load(self._file)
