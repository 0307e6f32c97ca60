"""The original model's tensors on one set of inputs, and the search for one by its values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.core.dtypes import is_float
from conformance.model.comparing.in_reals import InReals
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.distance import numbers
from conformance.model.simulation.machine import Machine
from reference.numerics import Array

_PROBES = 64


@dataclass(frozen=True, eq=False)
class OriginalValues:
    model: InReals
    inputs: Mapping[str, Array]
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    _store: DiskArrays = field(default_factory=DiskArrays)
    # By their size and whether they are reals, a few elements of each tensor that the inputs decide.
    _probes: dict[tuple[int, bool], dict[str, Array]] = field(default_factory=dict)

    @staticmethod
    def of(model: InReals, inputs: Mapping[str, Array], machine: Machine) -> "OriginalValues":
        found = OriginalValues(model, inputs)
        for name, array in inputs.items():
            found._add(name, array)
        for _, outputs in machine.walk(model.graph, inputs):
            for name, array in outputs.items():
                found._add(name, array)
        return found

    def _add(self, name: str, array: Array) -> None:
        self._store[name], self.shapes[name] = array, array.shape
        if self.model.is_varying(name):
            flat = numbers(array)
            self._probes.setdefault((flat.size, is_float(flat.dtype)), {})[name] = _probed(flat)

    def __contains__(self, name: str) -> bool:
        return name in self.shapes or name in self.model.graph.weights

    def __getitem__(self, name: str) -> Array:
        return self._store[name] if name in self.shapes else self.model.graph.weight(name)

    @np.errstate(all="ignore")
    def distances(self, array: Array) -> dict[str, float]:
        """To each tensor of its size, in the order of execution: roughly, and from 0 to 1."""
        flat = numbers(array)
        if not (probes := self._probes.get((flat.size, is_float(flat.dtype)))) or not flat.size:
            return dict.fromkeys(probes or (), 0)
        own, others = _probed(flat), np.stack([*probes.values()])
        apart = (own != others) & ((own == own) | (others == others))
        if is_float(flat.dtype):
            shares = np.abs(own - others) / (np.abs(own) + np.abs(others))
            apart = np.where(apart, np.nan_to_num(shares, nan=1), 0)
        return dict(zip(probes, apart.mean(1).tolist(), strict=True))


def _probed(array: Array) -> Array:
    """Evenly spaced places could all lie in one channel."""
    return array.flat[
        np.random.default_rng(0).integers(array.size, size=_PROBES) if array.size else []
    ]
