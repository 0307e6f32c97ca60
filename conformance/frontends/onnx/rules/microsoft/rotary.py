"""onnxruntime's RotaryEmbedding."""

import numpy as np

from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.microsoft.schemas import schema
from conformance.frontends.onnx.rules.rotary import rotated_input, rows_at
from reference.numerics import Tracked, domain


@schema(
    "input position_ids# cos_cache sin_cache",
    num_heads=0,
    rotary_embedding_dim=0,
    interleaved=0,
    is_packed_batching=0,
    scale=1.0,
)
def _rotary(node: Node) -> Tracked:
    """A single position is that of the first token. Without `num_heads`, the caches tell a head's width."""
    x, positions = node[0], node[1]
    domain.require(node.attrs["scale"] == 1, "its schema does not say what its scale multiplies")
    domain.require(not node.attrs["is_packed_batching"], "its batch is ragged")
    domain.has_rank("input", x, 3, 4)
    if positions.shape in ((), (1,)):
        positions = positions + np.arange(x.shape[-2])[None]
    else:
        domain.has_shape("position_ids", positions, (x.shape[0], x.shape[-2]))
    cos, sin = rows_at(node[2], node[3], positions)
    heads = node.attrs["num_heads"] or x.shape[-1] // max(2 * cos.shape[-1], 1)
    return rotated_input(node, cos, sin, heads)


RULES: dict[str, Rule] = {"com.microsoft.RotaryEmbedding": _rotary}
