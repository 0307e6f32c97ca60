"""What onnxruntime's Attention and MultiHeadAttention nodes do once they have their heads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.frontends.onnx.node import Node
from conformance.frontends.onnx.rules.heads import appended, check_pair, check_past, merged_heads
from reference.numerics import Array, Tracked, domain
from reference.numerics.definition import REQUIRED
from reference.numerics.named import picked, unspecified
from reference.shared.attention import Scoring, by_blocks

# Its kernels take a scale of 0 for none.
ATTRIBUTES = {"num_heads": REQUIRED, "scale": 0.0, "mask_filter_value": -10000.0}


@dataclass(frozen=True)
class Cache:
    """The past keys, or values. With a `length` it is a buffer, of which only so many rows are in use.
    `beams` says, for each batch, beam and row, which beam's buffer holds that row.
    """

    name: str
    past: Tracked | None
    length: Array | None = None
    beams: Array | None = None

    def attended(self, new: Tracked) -> Tracked:
        """The rows that a query may see."""
        if self.past is None or self.length is None:
            domain.require(self.beams is None, "cache_indirection needs past_sequence_length")
            return appended(self.name, self.past, new)
        used = self.past[:, :, : self._start(self.past, new)]
        return appended(self.name, used if self.beams is None else _of_beams(used, self.beams), new)

    def present(self, new: Tracked) -> tuple[Tracked, Array]:
        """With the rows that are not in use."""
        if self.past is None or self.length is None:
            return appended(self.name, self.past, new), np.array(False)
        start = self._start(self.past, new)
        end, used = start + new.shape[2], appended(self.name, self.past[:, :, :start], new)
        unused = np.arange(self.past.shape[2])[:, None] >= end
        return appended(self.name, used, self.past[:, :, end:]), unused

    def _start(self, past: Tracked, new: Tracked) -> int:
        check_past(self.name, past, new)
        most = past.shape[2] - new.shape[2]
        return int(domain.number("past_sequence_length", single(self.length), 0, most))


def single(number: Array | None) -> int | None:
    """None unless it is one number."""
    return int(number.item()) if number is not None and number.size == 1 else None


def _of_beams(past: Tracked, beams: Array) -> Tracked:
    domain.has_rank("cache_indirection", beams, 3)
    count, width, rows = beams.shape
    fits = count * width == past.shape[0] and rows >= past.shape[2]
    domain.require(fits, f"cache_indirection of shape {beams.shape} does not fit {past.shape}")
    beams = beams[..., : past.shape[2]]
    domain.require(((beams >= 0) & (beams < width)).all(), "cache_indirection must name beams")
    sources = (beams + width * np.arange(count)[:, None, None]).reshape(count * width, 1, -1, 1)
    return past.moved(lambda array: np.take_along_axis(array, sources, 0))


def multi_head(
    node: Node,
    operands: Sequence[Tracked],
    mask: Array | None,
    bias: Tracked | None,
    caches: Sequence[Cache],
) -> list[Tracked]:
    """The operands are `(batch, heads, length, width)`. It gives the result, and the scores under the
    masks if the node has a fourth output.
    """
    q, *new = operands
    check_pair(caches[0].past, caches[1].past)
    k, v = (cache.attended(x) for cache, x in zip(caches, new, strict=True))
    shape = (*q.shape[:3], k.shape[2])
    biases = [] if bias is None else [checked_bias(bias, shape)]
    if mask is not None:
        biases.append(picked(~_is_kept(mask, shape), _filling(node), 0))
    how = Scoring(node.attrs["scale"] or None, biases=biases)
    if node.attrs.get("unidirectional") and shape[2] > 1:
        is_square = new[0].shape[2] == shape[2]
        domain.require(is_square, "it is unidirectional, and lacks a new key for each query")
        how = replace(how, seen=np.tri(shape[2], shape[3], shape[3] - shape[2], dtype=bool))
    found, *scores = by_blocks(q, k, v, how, ["result", "masked"][: 1 + (node.outputs > 3)])
    shown = (picked(how.seen, each, -node.p.storage.largest) for each in scores)
    return [result(found, starved(node, how)), *(unspecified(each, ~how.seen) for each in shown)]


def starved(node: Node, how: Scoring) -> Array:
    """The queries whose keys are all hidden, if only by a bias near the lowest number. No schema says
    what they give, and kernels differ: NaN, zeros, or a mean of any of the values.
    """
    bias = sum(each.value for each in how.biases)
    is_hidden = ~how.seen | (bias < -node.p.storage.largest / 2)
    return np.asarray(np.atleast_1d(is_hidden).all(-1, keepdims=True) & (how.sink is None))


def result(found: Tracked, free: Array) -> Tracked:
    """With its heads side by side. Nothing is promised where it is `free`."""
    domain.require(not free.all(), "no query sees a key")
    where = merged_heads(Tracked.exact(found.p, np.broadcast_to(free, found.shape)))
    return unspecified(merged_heads(found), where.value > 0)


def checked_bias(bias: Tracked, shape: tuple[int, ...]) -> Tracked:
    domain.has_rank("attention_bias", bias, 4)
    domain.broadcast("attention_bias", bias.value, shape)
    return bias


def _filling(node: Node) -> Tracked:
    """A file that was converted to float16 keeps float32's lowest number here, which is −inf to it."""
    number = domain.number("mask_filter_value", node.attrs["mask_filter_value"])
    return node.constant(-np.inf if number < -node.p.storage.largest else number)


def _is_kept(mask: Array, shape: tuple[int, ...]) -> Array:
    """A 1-D mask has where each sequence ends, and may go on with where each starts. A 4-D one is as
    large as any sequence may be, and has a row for each place of a query.
    """
    domain.has_rank("the mask", mask, 1, 2, 3, 4)
    batch, _, queries, keys = shape
    if mask.ndim == 1:
        fits = mask.size in (batch, 2 * batch)
        domain.require(
            fits, f"a 1-D mask must have {batch} or {2 * batch} entries, not {mask.size}"
        )
        ends, *starts = mask.reshape(-1, batch, 1, 1, 1)
        return (np.arange(keys) < ends) & (np.arange(keys) >= (starts[0] if starts else 0))
    if mask.ndim == 4:
        mask = mask[:, :, keys - queries : keys, :keys]
    kept = np.expand_dims(mask > 0, tuple(range(1, 5 - mask.ndim)))
    domain.broadcast("the mask", kept, shape)
    return kept
