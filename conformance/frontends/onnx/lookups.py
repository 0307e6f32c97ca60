"""Nodes that look values up, or cut and join strings. They round nothing, and must match exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.core.dtypes import widened
from conformance.frontends.onnx.domains import for_each_feature, listed, with_defaults
from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import Array, domain

_DEFAULTS = {"O": "default_string", "f": "default_float"}
_CASES: dict[str, Callable[[str], str]] = {"LOWER": str.lower, "UPPER": str.upper, "NONE": str}


def _places(x: Array, keys: Array) -> Array:
    """Among the keys, or past them. The last of equal keys counts, and NaN matches NaN."""

    def plain(array: Array) -> list[Any]:
        return [each if each == each else None for each in widened(array).ravel().tolist()]

    table = {key: at for at, key in enumerate(plain(keys))}
    return np.array([table.get(each, len(keys)) for each in plain(x)], np.int64).reshape(x.shape)


def _mapped(node: Node, keys: Array, values: Array) -> Array:
    domain.require(len(keys) == len(values) > 0, "it must have a value for each key")
    other = listed(node, "default_tensor")[:1]
    if not len(other):
        other = np.array([node.attrs[_DEFAULTS.get(values.dtype.kind, "default_int64")]], object)
    return np.append(values, other.astype(values.dtype))[_places(node[0], keys), ...]


def _both_ways(node: Node, strings: Array, numbers: Array) -> Array:
    return _mapped(node, *((strings, numbers) if node[0].dtype.hasobject else (numbers, strings)))


def _label_encoder(node: Node) -> Array:
    """Its first version has only a list of strings, which it numbers."""
    if len(classes := listed(node, "classes_strings")):
        return _both_ways(node, classes, np.arange(len(classes)))
    keys, values = (
        listed(node, *(f"{side}_{kind}" for kind in ("tensor", "strings", "int64s", "floats")))
        for side in ("keys", "values")
    )
    return _mapped(node, keys, values)


def _one_hot_encoder(node: Node) -> Array:
    kinds = listed(node, "cats_strings", "cats_int64s")
    places = _places(node[0] if node[0].dtype.hasobject else node[0].astype(np.int64), kinds)
    domain.require(node.attrs["zeros"] or np.all(places < len(kinds)), "a value is of no category")
    return (places[..., None] == np.arange(len(kinds))).astype(np.float32)


def _imputer(node: Node) -> Array:
    x, kind = node[0], "float" if node[0].dtype.kind == "f" else "int64"
    name = f"imputed_value_{kind}s"
    values = for_each_feature(name, listed(node, name), x.shape).astype(x.dtype)
    old = node.attrs[f"replaced_value_{kind}"]
    return np.where(x == old if old == old else x != x, values, x)


def _feature_extractor(node: Node) -> Array:
    """A single row becomes a matrix."""
    x, places = np.atleast_2d(node[0]), node[1].ravel()
    known = (places >= 0) & (places < x.shape[-1])
    domain.require(known.all(), f"an index lies outside its {x.shape[-1]} features")
    return x[..., places]


def _feature_vectorizer(node: Node) -> Array:
    parts = [np.atleast_2d(each) for each in node.inputs]
    widths = [each.shape[1] if each.ndim == 2 else None for each in parts]
    domain.require(widths == node.attrs.get("inputdimensions"), "its inputs have other widths")
    return np.hstack(parts).astype(np.float32)


def _string_split(node: Node) -> tuple[Array, Array]:
    x, at, most = node[0], node.attrs.get("delimiter") or None, node.attrs.get("maxsplit", -1)
    texts = x.ravel().tolist()
    is_plain = at or all(each == " " or not each.isspace() for text in texts for each in text)
    domain.require(is_plain, "ONNX does not say which characters but the space are whitespace")
    domain.require(not at or all(texts), "ONNX does not say how many parts an empty string has")
    rows = [(text if at else text.strip()).split(at, most) for text in texts]
    width = max(map(len, rows), default=0)
    found = np.array([row + [""] * (width - len(row)) for row in rows], object)
    return found.reshape(*x.shape, width), np.array([*map(len, rows)], np.int64).reshape(x.shape)


def _string_normalizer(node: Node) -> Array:
    x, stops = node[0], listed(node, "stopwords").tolist()
    domain.require(x.ndim and x.shape[:-1] in ((), (1,)), "its input must be one row")
    change = _CASES[domain.one_of("case_change_action", node.attrs["case_change_action"], *_CASES)]
    fold, words = str if node.attrs["is_case_sensitive"] else str.lower, x.ravel().tolist()
    is_known = change is fold is str or all(map(str.isascii, [*words, *stops]))
    domain.require(is_known, "the case of letters outside ASCII depends on the locale")
    dropped = set(map(fold, stops))
    kept = [change(word) for word in words if fold(word) not in dropped] or [""]
    return np.array(kept, object).reshape(*x.shape[:-1], len(kept))


LOOKUPS: dict[str, Rule] = {
    "StringConcat": lambda node: np.add(node[0], node[1]),
    "StringSplit": _string_split,
    "StringNormalizer": _string_normalizer,
    **with_defaults(
        "ai.onnx.ml",
        {
            "LabelEncoder": _label_encoder,
            "CategoryMapper": lambda node: _both_ways(
                node, listed(node, "cats_strings"), listed(node, "cats_int64s")
            ),
            "OneHotEncoder": _one_hot_encoder,
            "Imputer": _imputer,
            "ArrayFeatureExtractor": _feature_extractor,
            "FeatureVectorizer": _feature_vectorizer,
        },
    ),
}
