"""A node that computes on codes, written as the node on reals between DequantizeLinear and QuantizeLinear."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper

from conformance.frontends.onnx.evaluation import BEYOND, attributes
from conformance.frontends.onnx.protos import type_of
from conformance.model.comparing import coarse_weights
from conformance.model.comparing.coarse_weights import CoarseWeight
from conformance.model.graph.graph import Graph
from reference.numerics import Array

_INTEGER_PRODUCTS = {"MatMulInteger": ("MatMul", -1), "ConvInteger": ("Conv", 0)}
_OF_CODES_ALONE = ("opset", "channels_last")  # Attributes.


@dataclass
class Unfusing:
    """It gathers the `nodes` that stand for one. They all have its name."""

    graph: Graph
    node: onnx.NodeProto
    fresh: Callable[[str], str]
    constant: Callable[[str], Array]  # Raises `LookupError` for a tensor that is none.
    held: Callable[[Array | CoarseWeight], str]  # Adds a weight, and gives its name.
    nodes: list[onnx.NodeProto] = field(default_factory=list)

    def __getitem__(self, at: int) -> str:
        return self.node.input[at] if at < len(self.node.input) else ""

    @property
    def attrs(self) -> dict[str, Any]:
        return {each.name: helper.get_attribute_value(each) for each in self.node.attribute}

    def add(
        self, kind: str, inputs: Sequence[str], outputs: Sequence[str] = (), **attrs: Any
    ) -> str:
        domain, _, name = kind.rpartition(".")
        outputs = outputs or [self.fresh(self.node.output[0])]
        given = [*inputs]
        while given and not given[-1]:
            given.pop()
        self.nodes.append(
            helper.make_node(name, given, outputs, self.node.name, domain=domain, **attrs)
        )
        return outputs[0]

    def reals(self, codes: int, scale: int = 0, zero: int = 0, axis: int = -1) -> str:
        """Unless they are given, the scale and the zero point follow the codes."""
        places = (codes, scale or codes + 1, zero or codes + 2)
        return self[codes] and self.add("DequantizeLinear", [self[at] for at in places], axis=axis)

    def quantized_as_it_comes(self, at: int) -> str:
        parts = [self.fresh(self[at]) for _ in range(3)]
        self.add("DynamicQuantizeLinear", [self[at]], parts)
        return self.add("DequantizeLinear", parts)

    def bias(self, at: int) -> str:
        """Its scale is that of the product."""
        scale = self[at] and self.held(
            self.constant(self[1]).ravel() * self.constant(self[4]).ravel()
        )
        return scale and self.add("DequantizeLinear", [self[at], scale], axis=-1)

    def ending(
        self, kind: str, inputs: Sequence[str], scale: int, like: int = 0, **more: Any
    ) -> None:
        """Without a zero point, the result's codes have the dtype of those that they are `like`."""
        attrs = {
            name: value for name, value in self.attrs.items() if name not in _OF_CODES_ALONE
        } | more
        found = self.add(kind, inputs, () if self[scale] else self.node.output, **attrs)
        if self[scale]:
            zero = self[scale + 1] or self.held(np.zeros((), self.constant(self[like + 2]).dtype))
            self.add("QuantizeLinear", [found, self[scale], zero], self.node.output)

    def product(self, first: str, second: str, bias: int) -> None:
        found = self.add("MatMul", [first, second], () if self[bias] else self.node.output)
        if self[bias]:
            self.add("Add", [found, self[bias]], self.node.output)

    def packed(self, unpack: Callable[..., CoarseWeight], *places: int) -> str:
        arrays = [self.constant(self[at]) if self[at] else None for at in places]
        attrs = attributes(self.node, self.graph.opset)
        return self.held(unpack(attrs, *arrays))


def _gemm(n: Unfusing) -> None:
    weight = n.reals(3, axis=0 if n.attrs.get("transB") else 1)
    n.ending("Gemm", [n.reals(0), weight, n.bias(6)], 7, beta=n.attrs.get("alpha", 1.0))


def _attention(n: Unfusing) -> None:
    inputs = [n.reals(0, 3, 6), n.reals(1, 4, 7), n[2], n[5], n[8]]
    n.add("com.microsoft.Attention", inputs, n.node.output, **n.attrs)


def _embedding(n: Unfusing) -> None:
    tables = [n.reals(2 + at, 8 + at, 13 + at) for at in range(5)]
    n.add(
        "com.microsoft.EmbedLayerNormalization",
        [n[0], n[1], *tables, n[7]],
        n.node.output,
        **n.attrs,
    )


def _lstm(n: Unfusing) -> None:
    """That its state is quantized at each step shows only as the runtime runs it."""
    weights = [n.packed(coarse_weights.of_lstm, *places) for places in ((1, 8, 9), (2, 10, 11))]
    others = [n[at] for at in range(3, 8)]
    n.add("LSTM", [n.quantized_as_it_comes(0), *weights, *others], n.node.output, **n.attrs)


def _gather(n: Unfusing) -> None:
    table = n.packed(coarse_weights.of_table, 0, 2, 3)
    n.add("Gather", [table, n[1]], n.node.output, axis=n.attrs.get("gather_axis", 0))


def _of_one(kind: str, **defaults: Any) -> Callable[[Unfusing], None]:
    return lambda n: n.ending(
        kind, [n.reals(0)], 3, **{k: v for k, v in defaults.items() if k not in n.attrs}
    )


def _convolution(n: Unfusing) -> None:
    n.ending("Conv", [n.reals(0), n.reals(3, axis=0), n.bias(8)], 6)


_MICROSOFT: dict[str, Callable[[Unfusing], None]] = {
    "QLinearConv": _convolution,
    "QGemm": _gemm,
    "QLinearAdd": lambda n: n.ending("Add", [n.reals(0), n.reals(3)], 6),
    "QLinearMul": lambda n: n.ending("Mul", [n.reals(0), n.reals(3)], 6),
    "QLinearWhere": lambda n: n.ending("Where", [n[0], n.reals(1), n.reals(4)], 7, like=1),
    "QLinearConcat": lambda n: n.ending(
        "Concat", [*map(n.reals, range(2, len(n.node.input), 3))], 0, like=2
    ),
    "QLinearSoftmax": _of_one("Softmax", axis=-1),
    **{
        f"QLinear{kind}": _of_one(kind)
        for kind in ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool", "ReduceMean")
    },
    "MatMulIntegerToFloat": lambda n: n.product(n.reals(0, 2, 4), n.reals(1, 3, 5), 6),
    "DynamicQuantizeMatMul": lambda n: n.product(n.quantized_as_it_comes(0), n.reals(1), 4),
    "MatMulNBits": lambda n: n.product(n[0], n.packed(coarse_weights.of_matrix, 1, 2, 3, 4), 5),
    "MatMulBnb4": lambda n: n.product(n[0], n.packed(coarse_weights.of_levels, 1, 2), 3),
    "GatherBlockQuantized": _gather,
    "QAttention": _attention,
    "QEmbedLayerNormalization": _embedding,
    "DynamicQuantizeLSTM": _lstm,
}
_RULES = {f"com.microsoft.{kind}": rule for kind, rule in _MICROSOFT.items()} | {
    "QLinearConv": _convolution,
    "QLinearMatMul": lambda n: n.ending("MatMul", [n.reals(0), n.reals(3)], 6),
}


def unfused(n: Unfusing) -> Iterator[onnx.NodeProto]:
    """The node itself, unless it is one on codes that can be written so."""
    try:
        if type_of(n.node) in _RULES and not n.attrs.get("channels_last"):
            _RULES[type_of(n.node)](n)
        elif type_of(n.node) == "Mul":
            _scaled_sums(n)
    except BEYOND:
        n.nodes.clear()
    return iter(n.nodes or [n.node])


def _scaled_sums(n: Unfusing) -> None:
    """Dynamic quantization casts an integer product, and multiplies it by the product of two scales."""

    def writer(name: str) -> onnx.NodeProto:
        return n.graph.nodes[n.graph.writers[name]]

    cast, scales = sorted(map(writer, n.node.input), key=lambda each: each.op_type)
    if (cast.op_type, scales.op_type) != ("Cast", "Mul"):
        return
    outputs, product = n.node.output, writer(cast.input[0])
    (kind, axis), n.node = _INTEGER_PRODUCTS[type_of(product)], product
    source = writer(n[0])
    first, second = sorted(
        scales.input, key=lambda name: name not in (*source.input, *source.output)
    )
    operands = [
        n.add("DequantizeLinear", [n[at], scale, n[at + 2]], axis=axis)
        for at, scale in enumerate((first, second))
    ]
    n.add(kind, operands, outputs, **n.attrs)
