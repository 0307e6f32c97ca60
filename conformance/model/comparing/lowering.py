"""Writes a quantized or 16-bit model as one on reals."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import TensorProto, helper

from conformance.core.values import ordinary
from conformance.frontends.onnx import moves
from conformance.frontends.onnx.evaluation import BEYOND, attributes
from conformance.frontends.onnx.protos import defined_in, read_by, renamed, type_of
from conformance.model.comparing import coarse_weights
from conformance.model.comparing.coarse_weights import CoarseWeight
from conformance.model.comparing.in_reals import InReals, Rounding
from conformance.model.comparing.unfusing import Unfusing, unfused
from conformance.model.graph import plain
from conformance.model.graph.graph import Weight
from conformance.model.graph.names import Names
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.qdq import DEQUANTIZE, QUANTIZE
from conformance.model.simulation.widening import SIXTEEN_BITS, rounding_nodes, wide_node
from reference.numerics import Array
from reference.numerics.grids import grid_of

_MOST_IN_A_MASK = 4
_DYNAMIC = "DynamicQuantizeLinear"
# These do to codes of one scale what they do to the reals.
_CARRYING_CODES = {*moves.PICKS, "MaxPool", "Resize", "Pad"}


@dataclass(frozen=True)
class _Codes:
    """They stand for the `reals`, by the scale and the zero point that `quantizing` takes or gives."""

    reals: str
    quantizing: onnx.NodeProto

    @property
    def parameters(self) -> Sequence[str]:
        node = self.quantizing
        return (node.output if node.op_type == _DYNAMIC else node.input)[1:]


def in_reals(model: ModelWithInputs) -> InReals:
    return _Lowering(model).result()


class _Lowering:
    """A node on codes is written down as it is too, and is dropped at the end unless something needs it."""

    def __init__(self, model: ModelWithInputs) -> None:
        self._model, self._graph = model, model.graph
        self._names, self._store = Names(defined_in(model.graph.proto.graph)), DiskArrays()
        self._nodes: list[onnx.NodeProto] = []
        self._weights: dict[str, Weight] = {}
        self._coarse: dict[str, str] = {}
        self._roundings: dict[str, Rounding] = {}
        self._instead: dict[str, str] = {}  # What later nodes read for a tensor.
        self._codes: dict[str, _Codes] = {}
        self._narrow: dict[str, str] = {}

    def result(self) -> InReals:
        graph = self._graph
        for name in graph.weights:
            self._add_weight(name, graph.lent(name))
        for name in graph.inputs:
            self._round_if_narrow(name, name)
        for node in graph.nodes:
            parts = Unfusing(graph, node, self._names.fresh, self._constant, self._held)
            for each in unfused(parts):
                self._add(wide_node(each, self._instead))
        ends = [onnx.ValueInfoProto(name=self._end(name)) for name in graph.outputs]
        nodes = _needed(self._nodes, {each.name for each in ends})
        used = {name for node in nodes for name in (*read_by(node), *node.output)}
        weights, coarse, roundings = (
            {name: each for name, each in every.items() if name in used}
            for every in (self._weights, self._coarse, self._roundings)
        )
        # Each run of a loop's node keeps that node's name.
        lowered = replace(graph, unrolled=None).alike(nodes, graph.inputs.values(), ends, weights)  # type: ignore[arg-type]
        return InReals(graph, lowered, roundings, coarse, self._store)  # type: ignore[arg-type]

    def _end(self, name: str) -> str:
        graph = self._graph
        writer = graph.nodes[graph.writers[name]].name if name in graph.writers else name
        return self._step("Identity", [self._instead.get(name, name)], writer)

    def _add(self, node: onnx.NodeProto) -> None:
        kind, first = node.op_type, next(iter(node.input), "")
        if kind == "Constant" and (found := plain.moved(node, self._graph.opset, {})):
            value, dtype = found[node.output[0]], self._model.dtype(node.output[0])
            return self._add_weight(
                node.output[0], Weight.holding(value.astype(dtype or value.dtype))
            )
        if kind == "Identity" and first in self._weights:
            self._instead[node.output[0]] = first
            return None
        with contextlib.suppress(*BEYOND):
            if kind == DEQUANTIZE:
                self._instead[node.output[0]] = self._dequantized(node)
                return None
            if kind == "Cast" and self._casts_codes(node):
                self._held(coarse_weights.of_bare_codes(self._constant(first)), node.output[0])
                return None
            if kind in (QUANTIZE, _DYNAMIC):
                self._codes[node.output[0]] = self._quantized(node, first)
            elif (
                first in self._codes
                and kind in ("ArgMax", "ArgMin")
                and self._scalars(self._codes[first].parameters)
            ):
                node.input[0] = self._codes[first].reals
            elif first in self._codes and type_of(node) in _CARRYING_CODES:
                self._carry(node, self._codes[first])
        self._nodes.append(node)
        for name in filter(None, node.output):
            self._round_if_narrow(name, node.name, node.input)
        return None

    def _casts_codes(self, node: onnx.NodeProto) -> bool:
        """A weight may be dequantized by plain arithmetic. A mask has too few values to be one."""
        weight, to = self._weights.get(node.input[0]), attributes(node, self._graph.opset)["to"]
        if not weight or weight.data_type not in (TensorProto.INT8, TensorProto.UINT8):
            return False
        return to == TensorProto.FLOAT and np.unique(weight.read()).size > _MOST_IN_A_MASK

    def _add_weight(self, name: str, weight: Weight) -> None:
        if weight.data_type in SIXTEEN_BITS.values():
            self._held(found := coarse_weights.of_reals(weight.read()), name)
            self._narrow[name] = found.format
        else:
            self._weights[name] = weight

    def _held(self, weight: Array | np.float32 | CoarseWeight, name: str = "") -> str:
        name = name or self._names.fresh("weight")
        if isinstance(weight, CoarseWeight):
            store, self._coarse[name] = self._store, _format(weight.format, "weights")
            store[name], store[name, "values"] = weight, weight.values  # type: ignore[assignment]
            self._weights[name] = Weight(
                weight.values.shape, TensorProto.FLOAT, lambda: store[name, "values"]
            )
        else:
            self._weights[name] = Weight.holding(np.asarray(weight))
        return name

    def _constant(self, name: str) -> Array:
        return self._weights[self._instead.get(name, name)].read()

    def _step(self, kind: str, inputs: Sequence[str], name: str) -> str:
        self._nodes.append(
            node := helper.make_node(kind, inputs, [self._names.fresh(inputs[0])], name)
        )
        return str(node.output[0])

    def _round_if_narrow(self, tensor: str, node: str, taken: Sequence[str] = ()) -> None:
        """Where ONNX cannot tell its dtype, it has that of what it is made from."""
        dtype = str(
            self._model.dtype(tensor) or next(filter(None, map(self._narrow.get, taken)), "")
        )
        if dtype in SIXTEEN_BITS:
            self._instead[tensor] = found = self._step("Identity", [tensor], node)
            nodes = rounding_nodes(dtype, tensor, self._names.fresh(tensor), found)
            self._roundings[found], self._narrow[found] = (
                Rounding(_format(dtype, "activations"), nodes),
                dtype,
            )

    def _quantized(self, node: onnx.NodeProto, given: str) -> _Codes:
        """The Identity takes the scale and the zero point too, so that they are there for the rounding."""
        own = renamed(node, {name: self._names.fresh(name) for name in node.output}, str)
        own.input[0] = given
        found = self._step("Identity", own.input, node.name)
        parameters = _Codes(found, own).parameters
        back = helper.make_node(
            DEQUANTIZE, [own.output[0], *parameters], [found], domain=node.domain
        )
        back.attribute.extend(
            each for each in node.attribute if each.name in ("axis", "block_size")
        )
        dtype = self._model.dtype(node.output[0]) or np.dtype(np.uint8)
        rounding = Rounding(_format(dtype.name, "activations"), [own, back])
        with contextlib.suppress(*BEYOND):
            (scale, zero), grid = self._scalars(parameters), grid_of(dtype)
            limits = (grid.least - zero) * scale, (grid.most - zero) * scale
            rounding = replace(rounding, limits=limits, step=scale * grid.is_whole)
        self._roundings[found] = rounding
        return _Codes(found, node)

    def _scalars(self, parameters: Sequence[str]) -> tuple[float, float]:
        """Raises unless the scale and the zero point are one constant each."""
        scale, zero, *_ = (
            *(ordinary(self._constant(name)).item() for name in parameters if name),
            0,
        )
        return scale, zero

    def _carry(self, node: onnx.NodeProto, codes: _Codes) -> None:
        if codes.quantizing.op_type != _DYNAMIC:
            scale, zero = self._scalars(codes.parameters)
        own = renamed(node, {name: self._names.fresh(name) for name in node.output if name}, str)
        own.input[0] = codes.reals
        if node.op_type == "Pad":
            code = self._constant(node.input[2]).item() if any(node.input[2:3]) else 0
            own.input[:] = [
                *own.input[:2],
                self._held(np.float32((code - zero) * scale)),
                *own.input[3:],
            ]
        self._nodes.append(own)
        for name, reals in zip(
            node.output, own.output[: 1 if node.op_type == "MaxPool" else None], strict=False
        ):
            rounds = node.op_type == "Resize" and codes.quantizing.op_type != _DYNAMIC
            self._codes[name] = (
                self._quantized(codes.quantizing, reals) if rounds else replace(codes, reals=reals)
            )

    def _dequantized(self, node: onnx.NodeProto) -> str:
        if not (codes := self._codes.get(node.input[0])):
            return self._dequantized_weight(node, node.input[0])
        if self._undoes(node, codes):
            return codes.reals
        (scale, zero), (other_scale, other_zero) = map(
            self._scalars, (codes.parameters, node.input[1:])
        )
        factor, shift = (
            self._held(np.float32(x))
            for x in (other_scale / scale, (zero - other_zero) * other_scale)
        )
        return self._step(
            "Add", [self._step("Mul", [codes.reals, factor], node.name), shift], node.name
        )

    def _undoes(self, node: onnx.NodeProto, codes: _Codes) -> bool:
        layouts = [
            {"axis": 1, "block_size": 0}
            | {a.name: a.i for a in each.attribute if a.name in ("axis", "block_size")}
            for each in (node, codes.quantizing)
        ]
        own, other = ([*filter(None, names)] for names in (node.input[1:], codes.parameters))
        if codes.quantizing.op_type == _DYNAMIC or (own == other and layouts[0] == layouts[1]):
            return own == other
        with contextlib.suppress(*BEYOND):
            return self._scalars(own) == self._scalars(other)
        pairs = zip(map(self._constant, own), map(self._constant, other), strict=True)
        return layouts[0] == layouts[1] and all(np.array_equal(*pair) for pair in pairs)

    def _dequantized_weight(self, node: onnx.NodeProto, codes: str) -> str:
        """Rows may be looked up in a table of codes before they are dequantized."""
        if self._instead.get(codes, codes) in self._weights:
            arrays = [self._constant(name) for name in (codes, *node.input[1:]) if name]
            attrs = attributes(node, self._graph.opset)
            return self._held(coarse_weights.of_codes(attrs, *arrays), self._names.fresh(codes))
        self._scalars(node.input[1:])
        move = wide_node(self._graph.nodes[self._graph.writers[codes]], self._instead)
        if type_of(move) not in moves.PICKS:
            raise ValueError("its codes are computed")
        at = [*move.output].index(codes)
        move.input[0] = self._dequantized_weight(node, move.input[0])
        move.output[:] = [self._names.fresh(name) for name in move.output]
        self._nodes.append(move)
        return str(move.output[at])


def _format(dtype: str, of: str) -> str:
    """A runtime turns signed codes into unsigned ones, which loses nothing."""
    return f"{dtype.removeprefix('u')} {of}"


def _needed(nodes: Sequence[onnx.NodeProto], ends: set[str]) -> list[onnx.NodeProto]:
    found, wanted = [], set(ends)
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            found.append(node)
            wanted.update(read_by(node))
    return found[::-1]
