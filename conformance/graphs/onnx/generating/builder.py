"""A graph that is evaluated as it grows, so that each node is chosen in view of its operands."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from conformance.core.dtypes import FLOATS, numpy_dtype, rounded, widened
from conformance.graphs.onnx.generating.draws import Draws, Shape
from conformance.graphs.onnx.generating.signatures import Signature, has_kernel, signature_of
from conformance.graphs.onnx.protos import REFUSALS, proto_of
from conformance.graphs.onnx.truth import Evaluation, concrete, like_for
from reference.numerics import Array, Bounded
from reports.format.graphs import GraphNode

# A node's operands by position, its attributes and further inputs by name, and how many `outputs`
# it has. An operand is a tensor, or an array, a list or a number for a constant. None is absent.
Settings = dict[Any, Any]

_MOST_ELEMENTS, _HIGHEST_RANK = 1500, 6
_WITH_NEGATIVE_AXES = 11
_FORMER_NAMES = {"constant_value": "value"}
# What ONNX defines for NaN, and for infinities too.
_TAKING_NAN = (
    "IsNaN",
    "IsInf",
    "Where",
    "Equal",
    "Less",
    "Greater",
    "LessOrEqual",
    "GreaterOrEqual",
)
_TAKING_INFINITY = (*_TAKING_NAN, "Add", "Softmax", "Clip", "Max", "Min", "Pad", "MaxPool")


class Rejected(Exception):
    """The node is not valid, or has no finite answer."""


def require(holds: object) -> None:
    if not holds:
        raise Rejected


@dataclass(frozen=True, eq=False)
class Tensor:
    """`array` is its true value. That of a node has the node's `kind`, `settings` and all `outputs`."""

    name: str
    array: Array
    dtype: str
    is_constant: bool
    is_finite: bool
    kind: str = ""
    settings: Settings | None = None
    outputs: tuple[str, ...] = ()

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def is_real(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_flat(self) -> bool:
        """Whether it has several elements, all of one value."""
        return self.array.size > 1 and bool((self.array == self.array.flat[0]).all())


class Builder(Draws):
    """`alter` sees each node before it is added, and may make a near miss of it."""

    def __init__(self, seed: int, opset: int, precision: str, needs_kernels: bool) -> None:
        super().__init__(seed)
        self.opset, self.needs_kernels = opset, needs_kernels
        self.evaluation = Evaluation(opset, {}, like_for(precision))
        self.nodes: list[GraphNode] = []
        self.tensors: dict[str, Tensor] = {}
        self.outputs: list[str] = []
        self.wants_dynamic_axes = False
        self.alter: Callable[[str, Settings], tuple[str, Settings]] | None = None

    def input(self, array: Array) -> Tensor:
        return self._given("x", array, is_constant=False)

    def constant(self, array: Array) -> Tensor:
        return self._given("c", array, is_constant=True)

    def parameter(self, array: Array) -> Tensor:
        """A constant, but at times an input, which no optimiser may take for one."""
        return self.input(array) if self.odd(0.08) else self.constant(array)

    def expose(self, *tensors: Tensor) -> None:
        self.outputs += [each.name for each in tensors if each.kind]

    def signature(self, kind: str) -> Signature:
        if (found := signature_of(kind, self.opset)) is None:
            raise Rejected
        return found

    def offers(self, kind: str, dtype: str, at: int = 0) -> bool:
        signature = signature_of(kind, self.opset)
        is_valid = signature is not None and dtype in signature.dtypes(at)
        return is_valid and (not self.needs_kernels or has_kernel(kind, dtype))

    def node(self, kind: str, *operands: Any, **named: Any) -> Tensor:
        """With just what is stated, as attributes or as inputs, whichever the opset has."""
        return self.add(kind, {**dict(enumerate(operands)), **named})

    def add(self, kind: str, settings: Settings) -> Tensor:
        """Its first output. Raises `Rejected`."""
        if self.alter:
            kind, settings = self.alter(kind, settings)
        signature = self.signature(kind)
        operands, attrs = self._parted(kind, signature, settings)
        main = int(kind == "Where")
        require(main in operands and self.offers(kind, operands[main].dtype, main))
        if not (is_finite := all(each.is_finite for each in operands.values())):
            has_nan = any(np.isnan(widened(each.array)).any() for each in operands.values())
            require(kind in (_TAKING_NAN if has_nan else _TAKING_INFINITY))
        inputs = tuple(
            operands[at].name if at in operands else "" for at in range(max(operands) + 1)
        )
        outputs = tuple(f"t{len(self.tensors) + at}" for at in range(settings.get("outputs") or 1))
        node = GraphNode(kind, inputs, outputs, attrs)
        arrays = self._evaluated(node, signature)
        require(all(a.size <= _MOST_ELEMENTS and a.ndim <= _HIGHEST_RANK for a in arrays))
        require(not is_finite or all(map(_is_finite, arrays)))
        is_constant = all(each.is_constant for each in operands.values())
        kept = {key: operands.get(key, value) for key, value in settings.items()}
        for name, array in zip(outputs, arrays, strict=True):
            facts = _name_of(array.dtype), is_constant, is_finite or _is_finite(array)
            self.tensors[name] = Tensor(name, array, *facts, kind, kept, outputs)
        self.nodes.append(node)
        return self.tensors[outputs[0]]

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """If a node is rejected, the block ends there, and all that it added is taken back."""
        nodes, tensors, outputs = len(self.nodes), len(self.tensors), len(self.outputs)
        try:
            yield
        except Rejected:
            del self.nodes[nodes:], self.outputs[outputs:]
            while len(self.tensors) > tensors:
                self.tensors.popitem()
            self.evaluation.keep(self.tensors)

    def _given(self, letter: str, array: Array, is_constant: bool) -> Tensor:
        name, array = f"{letter}{len(self.tensors)}", np.array(array, order="C")
        self.evaluation.values[name] = array
        self.tensors[name] = Tensor(
            name, array, _name_of(array.dtype), is_constant, _is_finite(array)
        )
        return self.tensors[name]

    def with_tensors(self, kind: str, settings: Settings) -> Settings:
        """Its real operands as constants, however they were stated."""
        signature = self.signature(kind)
        operands, _ = self._parted(kind, signature, settings)

        def place(key: int | str) -> int:
            return key if isinstance(key, int) else signature.places.get(key, -1)

        given = {key: operands.get(place(key)) for key in settings}
        return settings | {
            key: each
            for key, each in given.items()
            if each and (each.is_real or isinstance(key, int))
        }

    def _parted(
        self, kind: str, signature: Signature, settings: Settings
    ) -> tuple[dict[int, Tensor], dict[str, Any]]:
        placed, attrs = dict[int, Any](), dict[str, Any]()
        for key, value in settings.items():
            if value is None or key == "outputs":
                continue
            if isinstance(key, int):
                placed[key] = value
            elif key in signature.places and key not in signature.attributes:
                placed[signature.places[key]] = value
            else:
                name = key if key in signature.attributes else _FORMER_NAMES.get(key, "")
                require(name in signature.attributes)
                attrs[name] = _as_attribute(value)
        bound = {
            signature.variable(at): each.dtype
            for at, each in placed.items()
            if isinstance(each, Tensor)
        }
        operands = {at: self._operand(each, at, signature, bound) for at, each in placed.items()}
        if self.opset < _WITH_NEGATIVE_AXES and 0 in operands:
            attrs |= _counted_from_the_front(kind, attrs, operands[0].rank)
        return operands, attrs

    def _operand(self, value: Any, at: int, signature: Signature, bound: dict[str, str]) -> Tensor:
        if isinstance(value, Tensor):
            return value
        if isinstance(value, np.ndarray):
            return self.constant(value)
        allowed = signature.dtypes(at)
        if signature.variable(at) in bound:
            dtype = bound[signature.variable(at)]
        elif "float32" in allowed:
            dtype = next((each for each in bound.values() if each in allowed), "float32")
        else:
            dtype = "int64" if "int64" in allowed else min(allowed)
        require(not dtype.startswith("u") or np.all(np.greater_equal(value, 0)))
        require(dtype in FLOATS or np.all(np.isfinite(value)))
        return self.constant(rounded(value, dtype))

    def _evaluated(self, node: GraphNode, signature: Signature) -> list[Array]:
        taken = [self.tensors[name] for name in node.inputs if name]
        types = {each.name: _type_of(each.dtype, each.shape) for each in taken}
        try:
            proto = proto_of(node, self.opset)
            onnx.shape_inference.infer_node_outputs(signature.schema, proto, types)
            self.evaluation.add(proto)
        except (ValueError, *REFUSALS):
            raise Rejected from None
        values = [self.evaluation.values[name] for name in node.outputs]
        # Any result is right where ONNX defines none, as for a real that is cast past a range.
        require(all(np.isfinite(each.bound).all() for each in values if isinstance(each, Bounded)))
        return [*map(concrete, values)]


def _as_attribute(value: Any) -> Any:
    if isinstance(value, Tensor):
        require(value.is_constant)
        value = widened(value.array)
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    require(value != [])
    return tuple(value) if isinstance(value, list) else value


def _counted_from_the_front(kind: str, attrs: dict[str, Any], rank: int) -> dict[str, Any]:
    rank += len(attrs.get("axes", ())) * (kind == "Unsqueeze")
    found: dict[str, Any] = {}
    if "axes" in attrs:
        found["axes"] = tuple(axis + rank * (axis < 0) for axis in attrs["axes"])
    if attrs.get("axis", 0) < 0:
        found["axis"] = attrs["axis"] + rank
    return found


def _is_finite(array: Array) -> bool:
    return array.dtype.kind in "iub" or bool(np.isfinite(array).all())


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """numpy works it out anew each time."""
    return dtype.name


@functools.lru_cache(maxsize=4096)
def _type_of(dtype: str, shape: Shape) -> onnx.TypeProto:
    element = onnx.helper.np_dtype_to_tensor_dtype(numpy_dtype(dtype))
    return onnx.helper.make_tensor_type_proto(element, shape)
