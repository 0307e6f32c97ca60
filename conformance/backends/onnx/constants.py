"""A graph with some inputs as constants, which a runtime may fold, or pack for kernels of their own."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import onnx

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from reference.numerics import Array


def with_constants(model: bytes, arrays: Mapping[str, Array], names: Collection[str]) -> bytes:
    proto = onnx.load_from_string(model)
    for value in [each for each in proto.graph.input if each.name in names]:
        proto.graph.input.remove(value)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(arrays[value.name], value.name))
    return proto.SerializeToString()


@dataclass(frozen=True)
class Reloading:
    """Loads the graph afresh for each case that has constants."""

    load: Callable[[Blueprint, bytes], Runner]
    blueprint: Blueprint
    model: bytes

    def holding(self, names: Collection[str]) -> Runner:
        def run(arrays: Mapping[str, Array]) -> list[Array]:
            return [*self._loaded(arrays, names)(arrays)]

        return run

    def plain(self) -> Runner:
        """If the runtime takes the graph only with constants, just the cases without them fail."""
        try:
            return self.load(self.blueprint, self.model)
        except Exception:
            self._loaded(self.blueprint.example, self.blueprint.constants)
            return self.holding(())

    def _loaded(self, arrays: Mapping[str, Array], names: Collection[str]) -> Runner:
        return self.load(self.blueprint, with_constants(self.model, arrays, names))
