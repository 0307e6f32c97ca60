"""ONNX nodes that are a few of the catalogue's ops, with their elements rearranged."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule, same_as
from reference.numerics import domain
from reference.numerics.definition import Output
from reference.numerics.tracked import Tracked
from reference.uncatalogued.determinant import det
from reference.uncatalogued.reductions import in_any_order

Operand = tuple[Tracked, list[str]]  # With the label of each axis.


def _einsum(node: Node) -> Output:
    left, arrow, right = "".join(node.attrs["equation"].split()).partition("->")
    texts = left.split(",")
    domain.require(len(texts) == len(node.inputs), "its equation must have a term for each input")
    terms = [_labels(term, len(x.shape)) for term, x in zip(texts, node.inputs, strict=True)]
    every = [label for term in terms for label in term]
    if not arrow:
        right = "..." + "".join(sorted(x for x in every if x.isalpha() and every.count(x) == 1))
    letters = sum(map(str.isalpha, right))
    out = _labels(right, letters + len({label for label in every if label.isdigit()}))
    is_known = len({*out} & {*every}) == len(out)
    domain.require(is_known, "its result repeats a label, or has one that no input has")
    operands = [_diagonal(x, term) for x, term in zip(node.inputs, terms, strict=True)]
    found = _pair_by_pair(node, operands, out)
    if len(operands) < 3 or node.p.values_only:
        return found
    p = replace(node.p, values_only=True)
    sizes = [(Tracked(x.size + x.radius, p), own) for x, own in operands]
    inner = math.prod(size for label, size in _sizes(*operands).items() if label not in out)
    size = _pair_by_pair(replace(node, p=p), sizes, out).value
    return in_any_order(found, size, len(operands), inner)


def _diagonal(x: Tracked, term: list[str]) -> Operand:
    """With each label once."""
    domain.require(len(term) == len(x.shape), f"a term of its equation does not fit {x.shape}")
    own = list(dict.fromkeys(term))
    if len(own) == len(term):
        return x, own
    sizes = dict(zip(term, x.shape, strict=True))
    domain.has_shape("an input with a repeated label", x, tuple(map(sizes.__getitem__, term)))
    grid = np.indices([sizes[label] for label in own], sparse=True)
    return x[tuple(grid[own.index(label)] for label in term)], own


def _pair_by_pair(node: Node, operands: Sequence[Operand], out: list[str]) -> Tracked:
    (x, own), *others = operands
    if not others:
        gone = [label for label in own if label not in out]
        x = _arranged(x, own, [*out, *gone])
        return node.step(reference.sum, x, dim=[*range(len(out), len(own))]) if gone else x
    for at, other in enumerate(others, 1):
        later = [label for _, term in others[at:] for label in term]
        kept = [label for label in dict.fromkeys(out + later) if label in own + other[1]]
        x, own = _contracted(node, (x, own), other, kept), kept
    return x


def _sizes(*operands: Operand) -> dict[str, int]:
    pairs = [pair for x, own in operands for pair in zip(own, x.shape, strict=True)]
    found = dict(pairs) | {label: size for label, size in pairs if size != 1}
    for label, size in pairs:
        domain.require(size in (1, found[label]), f"an axis has sizes {size} and {found[label]}")
    return found


def _labels(term: str, rank: int) -> list[str]:
    """The axes of an ellipsis are numbered from the right."""
    before, dots, after = term.partition("...")
    count = (rank - len(before) - len(after)) * bool(dots)
    return [*before, *map(str, range(count, 0, -1)), *after]


def _arranged(x: Tracked, own: Sequence[str], wanted: Sequence[str]) -> Tracked:
    """An axis that it lacks has size 1."""
    every = [*own, *(label for label in wanted if label not in own)]
    x = x.reshape(*x.shape, *[1] * (len(every) - len(own)))
    return x.moved(lambda array: array.transpose([every.index(label) for label in wanted]))


def _contracted(node: Node, left: Operand, right: Operand, out: list[str]) -> Tracked:
    first, second, sizes = left[1], right[1], _sizes(left, right)
    stack = [label for label in out if label in first and label in second]
    rows, columns = ([x for x in out if x not in other] for other in (second, first))
    inner = [label for label in dict.fromkeys(first + second) if label not in out]

    def matrices(x: Tracked, own: list[str], *groups: list[str]) -> Tracked:
        order = [label for group in groups for label in group]
        x = _arranged(x, own, order).moved(lambda a: np.broadcast_to(a, [sizes[k] for k in order]))
        return x.reshape(*(math.prod(sizes[label] for label in group) for group in groups))

    a = matrices(*left, stack, rows, inner)
    found = node.step(reference.matmul, a, matrices(*right, stack, inner, columns))
    order = [*stack, *rows, *columns]
    return _arranged(found.reshape(*(sizes[label] for label in order)), order, out)


RULES: dict[str, Rule] = {"Det": same_as(det), "Einsum": _einsum}
