"""Finds the original's weight that each coarse weight of a converted model was made of."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float
from conformance.frontends.onnx.protos import dtype_of
from conformance.model.comparing.coarse_weights import CoarseWeight
from conformance.model.comparing.in_reals import InReals
from conformance.model.graph.graph import Graph, Weight
from reference.numerics import Array
from reports.format.grouping import grouped

_PROBES = 32
_MOST_CUT = 0.25  # The share of a weight that a quantizer's range may leave out.


@dataclass(frozen=True)
class Source:
    """A weight of the original, with its axes in this order."""

    name: str
    axes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Restored:
    """The converted model with the original's weights in the place of its coarse ones, where they can be
    told. The others are `loose`, as when a norm was folded in before they were quantized.
    """

    original: InReals
    converted: InReals

    @cached_property
    def graph(self) -> Graph:
        graph = self.converted.graph
        weights = {name: graph.lent(name) for name in graph.weights}
        weights |= {
            name: self._lent(name, own[0]) for name, own in self.sources.items() if len(own) == 1
        }
        return graph.alike(graph.nodes, graph.inputs.values(), graph.proto.graph.output, weights)

    @cached_property
    def sources(self) -> dict[str, list[Source]]:
        return {name: self._sources_of(name) for name in self.converted.coarse}

    @cached_property
    def loose(self) -> set[str]:
        return {name for name, own in self.sources.items() if len(own) != 1}

    def doubt(self, name: str) -> Array | float | None:
        """The likely distance of a weight from what it was made of, beside its rounding. None if the
        original has this very weight.
        """
        if name not in self.loose:
            is_shared = name in self.sources or _digest(self.graph.weight(name)) in self._digests
            return None if is_shared else 0
        weight = self.converted.coarse_weight(name)
        fitting = (
            np.abs(self._lent(name, each).read() - weight.values) for each in self.sources[name]
        )
        return np.nan_to_num(
            np.max(
                [np.broadcast_to(weight.step / math.sqrt(12), weight.values.shape), *fitting], 0
            ),
            posinf=0,
        )

    @cached_property
    def _digests(self) -> set[tuple[int, int]]:
        return set(map(_digest, map(self.original.graph.weight, self.original.graph.weights)))

    def _lent(self, name: str, source: Source) -> Weight:
        own, read = self.converted.graph.weights[name], self.original.graph.weight
        return Weight(
            own.dims,
            own.data_type,
            lambda: (
                read(source.name)
                .transpose(source.axes)
                .reshape(own.dims)
                .astype(np.float32, copy=False)
            ),
        )

    def _sources_of(self, name: str) -> list[Source]:
        """Those that fit, and differ from one another. Converters keep a weight's name as a prefix."""
        weight, found = self.converted.coarse_weight(name), dict[bytes, Source]()
        probe = weight.moved(_probed)
        sources = sorted(
            self._laid_out_as(weight.values.shape),
            key=lambda s: -len(s.name) * name.startswith(s.name),
        )
        for source in sources:
            if _is_near(probe, self._probes[source]).all() and _fits(
                weight, values := self._lent(name, source).read()
            ):
                if name.startswith(source.name):
                    return [source]
                found.setdefault(values.tobytes(), source)
        return [*found.values()]

    def _laid_out_as(self, shape: tuple[int, ...]) -> Iterator[Source]:
        for name in self._by_size.get(math.prod(shape), ()):
            dims = self.original.graph.weights[name].dims
            orders = itertools.permutations(range(len(dims)))
            for count, axes in enumerate(orders if len(dims) < 6 else [tuple(range(len(dims)))]):
                is_other = [at for at in axes if dims[at] > 1] != sorted(
                    at for at in axes if dims[at] > 1
                )
                if not count or (is_other and tuple(dims[at] for at in axes) == shape):
                    if (source := Source(name, axes)) not in self._probes:
                        self._probes[source] = _probed(
                            self.original.graph.weight(name).transpose(axes)
                        )
                    yield source

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        weights = self.original.graph.weights.items()
        return grouped(
            (math.prod(w.dims), name) for name, w in weights if is_float(dtype_of(w.data_type))
        )

    @cached_property
    def _probes(self) -> dict[Source, Array]:
        return {}


def _digest(weight: Array) -> tuple[int, int]:
    """Blind to the order of its elements."""
    bits = weight.view(f"u{weight.itemsize}") if is_float(weight.dtype) else np.zeros(0)
    return weight.size, int(bits.sum(dtype=np.uint64))


def _probed(array: Array) -> Array:
    return array.flat[np.linspace(0, array.size - 1, min(array.size, _PROBES)).astype(int)]


@np.errstate(all="ignore")
def _is_near(weight: CoarseWeight, original: Array) -> Array:
    """A quantizer may round either way."""
    is_cut = weight.may_be_cut & (original * np.sign(weight.values) > np.abs(weight.values))
    return (np.abs(original - weight.values) <= weight.step) | (original == weight.values) | is_cut


@np.errstate(all="ignore")
def _fits(weight: CoarseWeight, original: Array) -> bool:
    cut = np.count_nonzero(np.abs(original - weight.values) > weight.step)
    is_plausible = "float" in weight.format or cut <= _MOST_CUT * original.size
    return bool(is_plausible and _is_near(weight, original).all())
