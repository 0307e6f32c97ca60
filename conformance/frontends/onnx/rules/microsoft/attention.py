"""Attention, which projects its input itself, and the MultiHeadAttention nodes, which are given theirs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.heads import check_pair, heads_first, split_heads
from conformance.frontends.onnx.rules.microsoft.multi_head import (
    ATTRIBUTES,
    Cache,
    multi_head,
    single,
)
from conformance.frontends.onnx.rules.microsoft.schemas import biased, schema
from conformance.frontends.onnx.rules.quantized import products
from reference.numerics import Array, Tracked, domain
from reference.numerics.named import narrowed, unspecified
from reference.numerics.tracked import joined
from reference.shared.integer_products import operand

_SELF_ATTENTION = ATTRIBUTES | {"unidirectional": 0, "do_rotary": 0, "past_present_share_buffer": 0}
_OPERANDS = ("query", "key", "value")


@schema(
    "input weights bias? mask_index#? past? attention_bias? past_sequence_length#?",
    qkv_hidden_sizes=None,
    rotary_embedding_dim=0,
    **_SELF_ATTENTION,
)
def _attention(node: Node) -> tuple[Tracked, ...]:
    domain.has_rank("input", node[0], 3)
    domain.has_rank("weights", node[1], 2)
    product = node.step(reference.linear, node[0], node[1].moved(np.transpose))
    return _self_attention(node, biased(node, product, node[2]), *node.inputs[3:])


@schema(
    "input# weight# bias input_scale weight_scale mask_index#? input_zero_point#?"
    " weight_zero_point#? past?",
    **_SELF_ATTENTION,
)
def _quantized_attention(node: Node) -> tuple[Tracked, ...]:
    """Only its projection is of codes."""
    domain.has_rank("input", node[0], 3)
    domain.has_rank("weight", node[1], 2)
    x = replace(operand("input", node[0], node[6], -1), scale=node[3])
    weight = replace(operand("weight", node[1], node[7], -2), scale=node[4])
    projected = biased(node, narrowed(products.product(node, x, weight), node.p), node[2])
    return _self_attention(node, projected, node[5], node[8])


def _self_attention(
    node: Node,
    projected: Tracked,
    mask: Array | None,
    past: Tracked | None,
    bias: Tracked | None = None,
    length: Array | None = None,
) -> tuple[Tracked, ...]:
    """`projected` has the query, the key and the value side by side. The past and the present each have
    the key and the value stacked.
    """
    domain.require(not node.attrs["do_rotary"], "its schema does not give its rotation's angles")
    operands = _parted(node, projected, node.attrs.get("qkv_hidden_sizes"))
    if past is not None:
        domain.require(past.shape[:1] == (2,), f"past must stack a key and a value: {past.shape}")
    past_key, past_value = (None, None) if past is None else (past[0], past[1])
    caches = _caches(past_key, past_value, _shared_length(node, past, length))
    (found,) = multi_head(node, operands, mask, bias, caches)
    if node.outputs == 1:
        return (found,)
    (k, unused), (v, _) = (cache.present(x) for cache, x in zip(caches, operands[1:], strict=True))
    domain.has_shape("the present value", v, k.shape)
    return found, unspecified(joined((k, v), np.stack), unused)


def _parted(node: Node, x: Tracked, sizes: Sequence[int] | None = None) -> list[Tracked]:
    sizes = sizes or [x.shape[-1] // 3] * 3
    fits = len(sizes) == 3 and min(sizes) > 0 and sum(sizes) == x.shape[-1]
    domain.require(
        fits, f"a query, a key and a value of {sizes} do not make {x.shape[-1]} features"
    )
    ends = np.cumsum(sizes)
    return [
        split_heads(name, x[..., end - size : end], node.attrs["num_heads"])
        for name, size, end in zip(_OPERANDS, sizes, ends, strict=True)
    ]


def _shared_length(node: Node, past: Tracked | None, length: Array | None) -> Array | None:
    if past is None or not node.attrs["past_present_share_buffer"]:
        return None
    domain.require(length is not None, "past_present_share_buffer needs past_sequence_length")
    return length


def _caches(
    key: Tracked | None, value: Tracked | None, length: Array | None, beams: Array | None = None
) -> list[Cache]:
    return [Cache("past_key", key, length, beams), Cache("past_value", value, length, beams)]


def _operands(node: Node, bias: Tracked | None) -> list[Tracked]:
    """In any of the layouts. A 4-D key and value were biased when they were cached."""
    (q, k, v), heads = node.inputs[:3], node.attrs["num_heads"]
    if k is None:
        check_pair(k, v, "")
        found = _unpacked("query", q, heads, 3) if len(q.shape) == 5 else _parted(node, q)
    elif v is None:
        found = [split_heads("query", q, heads), *_unpacked("key", k, heads, 2)]
    elif len(k.shape) == 4:
        for name, x in (("key", k), ("value", v)):
            domain.has_rank(name, x, 4)
            domain.require(x.shape[1] == heads, f"{name} must have {heads} heads, not {x.shape[1]}")
        found = [split_heads("query", q, heads), k, v]
    else:
        found = [split_heads(*each, heads) for each in zip(_OPERANDS, (q, k, v), strict=True)]
    if bias is None:
        return found
    sizes = [heads * x.shape[3] for x in found]
    domain.has_shape("bias", bias, (sum(sizes),))
    count = 1 if k is not None and len(k.shape) == 4 else 3
    pairs = zip(found[:count], _parted(node, bias[None, None], sizes), strict=False)
    return [*(node.step(reference.add, *pair) for pair in pairs), *found[count:]]


def _unpacked(name: str, x: Tracked, heads: int, count: int) -> list[Tracked]:
    domain.has_shape(name, x, (*x.shape[:2], heads, count, *x.shape[-1:]))
    return [heads_first(x[:, :, :, at]) for at in range(count)]


def _outputs(
    node: Node, bias: Tracked | None, mask: Array | None, added: Tracked | None, caches: list[Cache]
) -> tuple[Tracked, ...]:
    operands = _operands(node, bias)
    found, *scores = multi_head(node, operands, mask, added, caches)
    present = (unspecified(*each.present(x)) for each, x in zip(caches, operands[1:], strict=True))
    return found, *present, *scores


@schema(
    "query key? value? bias? key_padding_mask#? attention_bias? past_key? past_value?"
    " past_sequence_length#? cache_indirection#?",
    unidirectional=0,
    **ATTRIBUTES,
)
def _multi_head(node: Node) -> tuple[Tracked, ...]:
    return _outputs(node, node[3], node[4], node[5], _caches(*node.inputs[6:]))


@schema(
    "query key? value? mask_index#? attention_bias? past_key? past_value? past_sequence_length#?"
    " beam_width#? cache_indirection#? bias?",
    past_present_share_buffer=0,
    output_qk=0,
    **ATTRIBUTES,
)
def _decoder_masked(node: Node) -> tuple[Tracked, ...]:
    """One step of a beam search. Its keys lie as the CPU's kernel has them, in the order of the values."""
    has_beams = node[5] is not None and node[8] is not None and single(node[8]) != 1
    if has_beams:
        fits = node[9] is not None and node[9].shape[1:2] == (single(node[8]),)
        domain.require(fits, "cache_indirection must have beam_width beams")
    length = _shared_length(node, node[5], node[7])
    caches = _caches(node[5], node[6], length, node[9] if has_beams else None)
    return _outputs(node, node[10], node[3], node[4], caches)


RULES: dict[str, Rule] = {
    "com.microsoft.Attention": _attention,
    "com.microsoft.QAttention": _quantized_attention,
    "com.microsoft.MultiHeadAttention": _multi_head,
    "com.microsoft.DecoderMaskedMultiHeadAttention": _decoder_masked,
}
