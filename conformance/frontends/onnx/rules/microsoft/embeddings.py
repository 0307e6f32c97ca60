"""BERT's embedding layer as one node: three lookups, their sum and its norm."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.microsoft.norms import EPSILON
from conformance.frontends.onnx.rules.microsoft.schemas import schema
from reference.numerics import Array, Bounded, Tracked, domain
from reference.numerics.definition import Output

_TABLES = ("word_embedding", "position_embedding", "segment_embedding")
_TENSORS = (*_TABLES, "gamma", "beta")


@schema(
    "input_ids# segment_ids#? word_embedding position_embedding segment_embedding? gamma beta"
    " mask#? position_ids#?",
    epsilon=EPSILON,
    mask_index_type=None,
)
def _embed(node: Node) -> tuple[Output, ...]:
    return _normalised(node, _looked_up(node, node[8]), node[5], node[6])


@schema(
    "input_ids# segment_ids#? word_embedding# position_embedding# segment_embedding#? gamma# beta#"
    " mask#? word_scale position_scale segment_scale? gamma_scale beta_scale word_zero_point#"
    " position_zero_point# segment_zero_point#? gamma_zero_point# beta_zero_point#",
    epsilon=EPSILON,
)
def _quantized_embed(node: Node) -> tuple[Output, ...]:
    """The tables, gamma and beta are codes, each with one scale and one zero point."""

    def reals(codes: Array, at: int) -> Tracked:
        scale, zero = node[8 + at], node[13 + at]
        is_single = scale is not None and zero is not None and scale.value.size == zero.size == 1
        domain.require(is_single, f"{_TENSORS[at]} must have one scale and one zero point")
        found: Tracked = node.step(reference.dequantize_linear, codes, scale, zero)
        return found

    rows = [reals(codes, at) for at, codes in enumerate(_looked_up(node, None))]
    return _normalised(node, rows, reals(node[5], 3), reals(node[6], 4))


def _looked_up(node: Node, positions: Array | None) -> list[Any]:
    """The rows that the tokens take of the tables, of which the last may be absent."""
    words, segments = node[0], node[1]
    domain.has_rank("input_ids", words, 2)
    is_paired = (segments is None) == (node[4] is None)
    domain.require(is_paired, "segment_ids and segment_embedding must be given together")
    places = np.arange(words.shape[1]) if positions is None else positions
    found = []
    for name, table, ids in zip(_TABLES, node.inputs[2:5], (words, places, segments), strict=True):
        if table is not None:
            domain.has_shape(name, table, (*table.shape[:1], node[2].shape[-1]))
            domain.require(((ids >= 0) & (ids < table.shape[0])).all(), f"an id is not in {name}")
            found.append(table[domain.broadcast(f"the index into {name}", ids, words.shape)])
    return found


def _normalised(
    node: Node, rows: Sequence[Tracked], gamma: Tracked, beta: Tracked
) -> tuple[Output, ...]:
    """The further outputs are each sequence's length, and the sum before the norm."""
    x = functools.reduce(functools.partial(node.step, reference.add), rows)
    for name, each in (("gamma", gamma), ("beta", beta)):
        domain.has_shape(name, each, x.shape[-1:])
    attrs = {"normalized_shape": x.shape[-1:], "eps": node.attrs["epsilon"]}
    return node.step(reference.layer_norm, x, gamma, beta, **attrs), _lengths(node), x


def _lengths(node: Node) -> Bounded:
    """The schema calls it both the number of words and the place of the mask's first 0. Those differ
    unless the padding is on the right, and either conforms. Without a mask it says nothing.
    """
    count, length = node[0].shape
    if (mask := node[7]) is None:
        none = Bounded.exact(np.zeros(count, np.int32))
        whole = Bounded.exact(np.full(count, length, np.int32))
        return replace(none, alternatives=lambda: [whole])
    domain.has_shape("mask", mask, node[0].shape)
    domain.require(np.isin(mask, (0, 1)).all(), "mask must hold only 0 and 1")
    words, first = (Bounded.exact(each.sum(1, np.int32)) for each in (mask, mask.cumprod(1)))
    return replace(words, alternatives=lambda: [first])


RULES: dict[str, Rule] = {
    "com.microsoft.EmbedLayerNormalization": _embed,
    "com.microsoft.QEmbedLayerNormalization": _quantized_embed,
}
