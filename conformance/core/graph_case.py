"""A small graph with its inputs: an ONNX model, or a PyTorch program of a few calls."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from conformance.core.dtypes import FLOATS
from conformance.core.op import Axis
from reference.numerics import Array
from reports.format.graphs import GraphNode

ONNX_GRAPH, PYTORCH_PROGRAM = LANGUAGES = "onnx", "pytorch"


@dataclass(frozen=True, eq=False)
class GraphCase:
    """`axes` declares the inputs that have dynamic axes, with a name for each such axis.

    With `constant_nodes`, ONNX's constants are nodes and not initializers. A PyTorch program is
    exported at `opset`.
    """

    opset: int
    nodes: tuple[GraphNode, ...]
    inputs: Mapping[str, Array]
    constants: Mapping[str, Array]
    outputs: tuple[str, ...]
    axes: Mapping[str, tuple[Axis, ...]] = field(default_factory=dict)
    constant_nodes: bool = False
    language: str = ONNX_GRAPH

    @cached_property
    def given(self) -> dict[str, Array]:
        return {**self.inputs, **self.constants}

    @cached_property
    def dtype(self) -> str:
        """The one that it is counted under: that of its first real tensor, or else of its first."""
        names = [array.dtype.name for array in self.given.values()]
        return next((name for name in names if name in FLOATS), names[0] if names else FLOATS[0])

    @cached_property
    def size(self) -> int:
        return sum(array.size for array in self.given.values())

    @cached_property
    def digest(self) -> str:
        """Equal for two cases exactly when they ask the same of a backend."""
        outline = (self.language, self.opset, [*map(str, self.nodes)], [*self.inputs], self.outputs)
        text = repr((outline, sorted(self.axes.items()), self.constant_nodes))
        digest = hashlib.blake2b(text.encode(), digest_size=8)
        for name, array in self.given.items():
            digest.update(f"{name}{array.shape}{array.dtype.name}".encode() + array.tobytes())
        return digest.hexdigest()

    def pruned(self) -> "GraphCase":
        """Without what leads to no output. A call that writes in place stays."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if writes_in_place(node) or not needed.isdisjoint(node.outputs):
                kept.append(node)
                needed.update(filter(None, node.inputs))
        inputs = _among(self.inputs, needed)
        return replace(
            self,
            nodes=tuple(reversed(kept)),
            inputs=inputs,
            constants=_among(self.constants, needed),
            axes={name: axes for name, axes in self.axes.items() if name in inputs},
        )


def writes_in_place(node: GraphNode) -> bool:
    """As PyTorch names such calls."""
    return node.kind.endswith("_")


def _among(arrays: Mapping[str, Array], names: Iterable[str]) -> dict[str, Array]:
    return {name: array for name, array in arrays.items() if name in names}
