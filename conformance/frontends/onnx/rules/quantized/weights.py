"""Nodes on reals whose weights are stored as codes."""

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules.quantized.conversions import scale_at
from reference.numerics import Tracked, domain
from reference.shared import packing
from reference.shared.quantization import Quantized
from reference.uncatalogued.packed_weights import TABLES, gathered_blocks, product_by_table


def _sizes(node: Node) -> tuple[int, int, int]:
    """The features that it takes and gives, and the size of its blocks."""
    for name in ("K", "N", "block_size"):
        domain.require(name in node.attrs, f"it lacks the attribute {name}")
    depth = node.attrs["K"]
    domain.require(node[0].shape[-1:] == (depth,), f"its input must end in K = {depth} features")
    return depth, node.attrs["N"], packing.block_size(node.attrs["block_size"])


def _matmul_nbits(node: Node) -> OpCall:
    (depth, count, size), bits = (
        _sizes(node),
        domain.one_of("bits", node.attrs.get("bits", 4), 2, 4, 8),
    )
    domain.require(not node.attrs.get("weight_prepacked"), "its weights are packed for one GPU")
    is_in_order = node[4] is None or np.array_equal(node[4][:depth], np.arange(depth) // size)
    domain.require(is_in_order, "its g_idx puts the features in another order")
    domain.has_shape("B", node.codes(1), (count, -(-depth // size), size * bits // 8))
    attrs = {"bits": bits, "accuracy_level": node.attrs.get("accuracy_level", 0)}
    zero = node[3] if isinstance(node[3], Tracked | None) else node.codes(3)
    return call(reference.matmul_nbits, node[0], node.codes(1), node[2], zero, node[5], **attrs)


def _matmul_bnb4(node: Node) -> Tracked:
    _, count, size = _sizes(node)
    domain.require(node.attrs.get("transB", 1), "its weights are not transposed")
    table = TABLES[domain.one_of("quant_type", node.attrs.get("quant_type", -1), 0, 1)]
    return product_by_table(node[0], node.codes(1), node[2], table, count, size)


def _gather(node: Node) -> Tracked:
    data, scale = node.codes(0), scale_at(node, 2)
    along, blocked = (
        domain.axis(name, node.attrs.get(name, default), data.ndim)
        for name, default in (("gather_axis", 0), ("quantize_axis", 1))
    )
    table = Quantized(data, None if node[3] is None else node.codes(3), scale)
    size, bits = node.attrs.get("block_size", 128), node.attrs.get("bits", 4)
    bits = domain.one_of("bits", bits, 2, 4, 8)
    return gathered_blocks(scale.p, table, node.codes(1), (along, blocked), size, bits)


RULES: dict[str, Rule] = {
    "com.microsoft.MatMulNBits": _matmul_nbits,
    "com.microsoft.MatMulBnb4": _matmul_bnb4,
    "com.microsoft.GatherBlockQuantized": _gather,
}
