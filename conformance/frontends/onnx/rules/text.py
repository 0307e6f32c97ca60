"""Counting the n-grams of words or their ids."""

import itertools
from collections import Counter
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.domains import listed
from conformance.frontends.onnx.node import Node, OfAnyType, Rule
from reference.numerics import Tracked, domain


def _tf_idf(node: Node) -> Tracked:
    """A kernel may add a weight once for each time that its n-gram is met."""
    x, places, weights = node[0], listed(node, "ngram_indexes"), listed(node, "weights")
    mode = domain.one_of("mode", node.attrs["mode"], "TF", "IDF", "TFIDF")
    domain.has_rank("its input", x, 1, 2)
    grams = _pool(node)
    is_once = len(grams) == len(set(grams)) == len(places) == len(set(places.tolist())) > 0
    domain.require(is_once and places.min() >= 0, "each n-gram must have a place of its own")
    counts = np.zeros((*np.atleast_2d(x).shape[:1], places.max() + 1))
    for found, row in zip(counts, np.atleast_2d(x).tolist(), strict=True):
        met = _grams(node, row)
        found[places] = [met[each] for each in grams]
    counts = (np.minimum(counts, 1) if mode == "IDF" else counts).reshape(*x.shape[:-1], -1)
    if mode == "TF" or not len(weights):
        return Tracked.exact(node.p, counts)
    domain.has_shape("weights", weights, places.shape)
    by_place = np.zeros(counts.shape[-1])
    by_place[places] = weights
    is_clear = np.array_equal(by_place, weights)
    domain.require(is_clear, "runtimes differ on whether its weights go by n-gram or by place")
    scaled: Tracked = node.step(reference.mul, counts, by_place)
    return scaled.within(np.maximum(counts - 2, 0) * node.p.u * scaled.size)


def _pool(node: Node) -> list[tuple[Any, ...]]:
    words = listed(node, "pool_strings", "pool_int64s").tolist()
    parts = itertools.pairwise([*node.attrs["ngram_counts"], len(words)])
    return [
        tuple(words[at : at + length])
        for length, (start, end) in enumerate(parts, 1)
        for at in range(start, end, length)
    ]


def _grams(node: Node, row: list[Any]) -> Counter[tuple[Any, ...]]:
    """The words of one are equally far apart."""
    lengths = range(node.attrs["min_gram_length"], node.attrs["max_gram_length"] + 1)
    return Counter(
        tuple(row[at : at + length * step : step])
        for length in lengths[: len(row)]
        for step in range(1, 2 + min(node.attrs["max_skip_count"], len(row)) * (length > 1))
        for at in range(len(row) - (length - 1) * step)
    )


RULES: dict[str, Rule] = {"TfIdfVectorizer": OfAnyType(_tf_idf)}
