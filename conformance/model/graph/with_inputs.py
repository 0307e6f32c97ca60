"""A model with its inputs, and what follows from their shapes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from conformance.core.dtypes import FLOATS
from conformance.core.values import is_ordinary
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import holds_reals
from conformance.frontends.onnx.protos import dtype_of
from conformance.model.graph.graph import Graph, declared, fixed_shape, is_tensor
from reference.numerics import Array

_OF_SHAPES = ("Shape", "Size")


@dataclass(frozen=True, eq=False)
class ModelWithInputs:
    graph: Graph
    inputs: Mapping[str, Array]
    precision: str = ""  # Declared for its products.
    is_generated: bool = False  # The inputs are ours, and not the user's.
    label: str = ""  # What tells these inputs from the others that the model is checked on.

    @cached_property
    def types(self) -> dict[str, onnx.ValueInfoProto]:
        return self.graph.types(self.declared_inputs)

    @cached_property
    def declared_inputs(self) -> list[onnx.ValueInfoProto]:
        """With their shapes fixed, if they are tensors."""
        return [
            declared(name, array) if is_tensor(self.graph.inputs[name]) else self.graph.inputs[name]
            for name, array in self.inputs.items()
        ]

    @cached_property
    def open_types(self) -> dict[str, onnx.ValueInfoProto]:
        """With the dynamic axes that the model declares."""
        return self.graph.types(self.graph.inputs.values())

    def dtype(self, name: str) -> np.dtype[np.generic] | None:
        kind = self.types[name].type.tensor_type.elem_type if name in self.types else 0
        return dtype_of(kind) if kind else None

    def is_real(self, name: str) -> bool:
        """Or may be."""
        return (dtype := self.dtype(name)) is None or holds_reals(dtype)

    @cached_property
    def computes(self) -> list[bool]:
        """For each node, whether it does more than move data or work out shapes."""
        return [self._computes(at) for at in range(len(self.graph.nodes))]

    def _computes(self, at: int) -> bool:
        node, takes_reals = self.graph.nodes[at], any(map(self.is_real, self.graph.reads[at]))
        is_of_shapes = not (takes_reals or self.varies[at]) and exact.rule_of(node, False)
        return not (is_of_shapes or exact.only_moves(node, takes_reals))

    @cached_property
    def main_dtype(self) -> str:
        """That in which most of its nodes compute: a real one, unless it has none."""
        nodes = itertools.compress(self.graph.nodes, self.computes)
        computed = [name for node in nodes for name in (*node.output, *node.input[:1])]
        for names in (computed, [*self.inputs, *self.graph.outputs]):
            dtypes = [str(dtype) for dtype in map(self.dtype, names) if dtype is not None]
            if usual := [each for each in dtypes if each in FLOATS] or dtypes[::-1]:
                return max(dict.fromkeys(usual), key=usual.count).replace("object", "string")
        return FLOATS[0]

    @cached_property
    def varies(self) -> list[bool]:
        """For each node, whether it depends on the inputs' values."""
        found, varying, changing = [], set(self.inputs), self.graph.unrolling.changing
        for node, names in zip(self.graph.nodes, self.graph.reads, strict=True):
            follows = node.op_type not in _OF_SHAPES and not varying.isdisjoint(names)
            found.append(follows or not changing.isdisjoint(node.output))
            varying |= set(node.output) if found[-1] else set()
        return found

    def is_constant(self, name: str) -> bool:
        at = self.graph.writers.get(name)
        return name in self.graph.weights if at is None else not self.varies[at]

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Each tensor's elements. Where ONNX cannot tell, as many as its node's largest input has."""
        found = {name: array.size for name, array in self.inputs.items()}
        for node, names in zip(self.graph.nodes, self.graph.reads, strict=True):
            for name in node.output:
                shape = fixed_shape(self.types.get(name))
                guess = max((found.get(each, 0) for each in names), default=0)
                found[name] = guess * self._row(names) if shape is None else math.prod(shape)
        return found

    def _row(self, taken: Sequence[str]) -> int:
        """The elements that a node gives for each that it takes, if it may look whole numbers up."""
        weights = self.graph.weights
        dtypes = [self.dtype(name) for name in taken if name not in weights]
        if not all(each is not None and each.kind == "i" and each.itemsize > 2 for each in dtypes):
            return 1
        tables = (weights[name].dims for name in taken if name in weights)
        return max((dims[-1] for dims in tables if len(dims) == 2), default=1)

    def can_pass(self, name: str, any_value: bool) -> bool:
        """Whether it is a tensor that can go to a runtime and back."""
        if name in self.types and not is_tensor(self.types[name]):
            return False
        return any_value or (dtype := self.dtype(name)) is None or is_ordinary(dtype)
