"""ONNX's other domains, such as ai.onnx.ml, whose nodes come without their defaults and version."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.frontends.onnx.node import Node, OfAnyType, Rule
from reference.numerics import Array, domain


def with_defaults(name: str, rules: Mapping[str, Rule]) -> dict[str, Rule]:
    """Keyed with the domain's name. Each rule gets ONNX's defaults, and no attribute that no version has."""

    def filled(kind: str, node: Node) -> Any:
        declared = _declared(name, kind)
        for each in sorted(node.attrs.keys() - declared.keys()):
            raise ValueError(f"{kind} has no {each}")
        defaults = {each: value for each, value in declared.items() if value is not None}
        return rules[kind](replace(node, attrs=defaults | dict(node.attrs)))

    return {f"{name}.{kind}": OfAnyType(functools.partial(filled, kind)) for kind in rules}


@functools.cache
def _declared(name: str, kind: str) -> dict[str, Any]:
    every = onnx.defs.get_all_schemas_with_history()
    found = {
        each: helper.get_attribute_value(own.default_value) if own.default_value.type else None
        for schema in every
        if (schema.domain, schema.name) == (name, kind)
        for each, own in schema.attributes.items()
    }
    return {each: x.decode() if isinstance(x, bytes) else x for each, x in found.items()}


def listed(node: Node, *names: str) -> Array:
    """The first of these attributes that it has: numbers, strings or a tensor. Empty if it has none."""
    found: Any = next((node.attrs[name] for name in names if name in node.attrs), [])
    if isinstance(found, onnx.TensorProto):
        return numpy_helper.to_array(found).ravel()
    if found and isinstance(found[0], bytes):
        return np.array([each.decode() for each in found], object)
    return np.array(found, np.float32 if found and isinstance(found[0], float) else np.int64)


def for_each_feature(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    """One value for all, or one for each along the last axis."""
    counts = (1, *shape[-1:])
    domain.require(
        len(values) in counts, f"{name} must have {counts[-1]} values, not {len(values)}"
    )
    return values if shape else values[0, ...]
