"""The nodes that round nothing, and how errors that reach them travel through them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from conformance.core.dtypes import dtype_under
from conformance.core.values import as_array
from conformance.frontends.onnx import integers, moves
from conformance.frontends.onnx.containers import CONTAINERS
from conformance.frontends.onnx.lookups import LOOKUPS
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.protos import dtype_of, inner_nodes, type_of
from reference.numerics import Array, Discrete, domain
from reference.numerics.definition import each_of
from reference.numerics.tracked import Tracked, joined

_CARRYING = moves.PICKS | moves.JOINS
_OF_ANY_TYPE = _CARRYING | moves.OF_SHAPES | moves.OF_PLACES | CONTAINERS | LOOKUPS
_OF_WHOLE_NUMBERS = _OF_ANY_TYPE | integers.ARITHMETIC | integers.PLACING


def rule_of(node: onnx.NodeProto, takes_reals: bool) -> Rule | None:
    kind, attrs = type_of(node), {each.name: each for each in node.attribute}
    if kind == "Cast" and dtype_of(attrs["to"].i).kind not in "iub":
        return None
    if not takes_reals:
        return _OF_WHOLE_NUMBERS.get(kind)
    reduces = kind == "ScatterND" and "reduction" in attrs and attrs["reduction"].s != b"none"
    return None if reduces else _OF_ANY_TYPE.get(kind)


def only_moves(node: onnx.NodeProto, takes_reals: bool = True) -> bool:
    """Whether it does no arithmetic. Dropout does none unless its third input turns training on."""
    if type_of(node) == "Dropout":
        return True
    if type_of(node) == "If":
        return all(each.op_type != "Dropout" and only_moves(each) for each in inner_nodes(node))
    return type_of(node) not in integers.ARITHMETIC and bool(rule_of(node, takes_reals))


def applied(rule: Rule, node: Node) -> list[Any]:
    """Arrays, or a `Discrete` where integer arithmetic has several right answers."""
    found = each_of(rule(node))
    return [each if isinstance(each, Discrete) else as_array(each) for each in found]


def carried(rule: Rule, node: Node, kind: str) -> list[Tracked | Array]:
    """For a node with tracked inputs. The rule says where each element goes, and so its errors."""
    parts = [each for each in node.inputs if isinstance(each, Tracked)]

    def with_reals(arrays: Sequence[Array]) -> list[Array]:
        left = map(np.asarray, arrays)
        inputs = [next(left) if isinstance(x, Tracked) else x for x in node.inputs]
        return applied(rule, replace(node, inputs=inputs))

    if kind in moves.OF_SHAPES:
        return [*with_reals([np.empty(each.shape, dtype_under(each.p)) for each in parts])]
    domain.require(kind in _CARRYING, f"{kind} takes a result whose rounding is open")
    return [
        joined(parts, lambda arrays, at=at: with_reals(arrays)[at])  # type: ignore[misc]
        for at in range(len(with_reals([each.value for each in parts])))
    ]
