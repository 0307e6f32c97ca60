"""ONNX nodes that are a few of the catalogue's ops, with their elements rearranged."""

import math
from collections.abc import Sequence

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import domain
from reference.numerics.definition import Output
from reference.numerics.tracked import Tracked


def _einsum(node: Node) -> Output:
    left, arrow, right = "".join(node.attrs["equation"].split()).partition("->")
    terms = [
        _labels(term, len(x.shape)) for term, x in zip(left.split(","), node.inputs, strict=True)
    ]
    every = [label for term in terms for label in term]
    domain.require(len(terms) <= 2, "it has more than two operands")
    domain.require(all(len(set(term)) == len(term) for term in terms), "it takes a diagonal")
    if not arrow:
        right = "..." + "".join(sorted(x for x in every if x.isalpha() and every.count(x) == 1))
    letters = sum(map(str.isalpha, right))
    out = _labels(right, letters + len({label for label in every if label.isdigit()}))
    if len(terms) == 2:
        return _contracted(node, terms[0], terms[1], out)
    gone = [label for label in every if label not in out]
    x = _arranged(node[0], every, [*out, *gone])
    return node.step(reference.sum, x, dim=[*range(len(out), len(every))]) if gone else x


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


def _contracted(node: Node, first: list[str], second: list[str], out: list[str]) -> Tracked:
    stack = [label for label in out if label in first and label in second]
    rows, columns = ([x for x in out if x not in other] for other in (second, first))
    inner = [label for label in dict.fromkeys(first + second) if label not in out]
    pairs = [*zip(first, node[0].shape, strict=True), *zip(second, node[1].shape, strict=True)]
    sizes = dict(pairs) | {label: size for label, size in pairs if size != 1}

    def matrices(x: Tracked, own: list[str], *groups: list[str]) -> Tracked:
        order = [label for group in groups for label in group]
        x = _arranged(x, own, order).moved(lambda a: np.broadcast_to(a, [sizes[k] for k in order]))
        return x.reshape(*(math.prod(sizes[label] for label in group) for group in groups))

    a = matrices(node[0], first, stack, rows, inner)
    found = node.step(reference.matmul, a, matrices(node[1], second, stack, inner, columns))
    order = [*stack, *rows, *columns]
    return _arranged(found.reshape(*(sizes[label] for label in order)), order, out)


RULES: dict[str, Rule] = {"Einsum": _einsum}
