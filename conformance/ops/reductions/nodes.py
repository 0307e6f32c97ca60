from dataclasses import replace

import numpy as np

import reference
from conformance.core.node import Node, Recognition
from reference.numerics import Bounded, Definition, domain
from reference.numerics.definition import Output
from reference.numerics.sums import running_total
from reference.numerics.tracked import Tracked, joined
from reference.shared.rows import scanned


def reducing(definition: Definition) -> Recognition:
    def recognised(node: Node) -> Output:
        axes = node.setting("axes", 1)
        if not axes and node.attrs.get("noop_with_empty_axes"):
            return node[0]
        return definition.formula(node.p, node[0], dim=axes or (), keepdim=node.attrs["keepdims"])

    return recognised


def arg_max(node: Node) -> Output:
    axis, last = node.attrs["axis"], node.attrs.get("select_last_index")
    x = node[0].moved(lambda array: np.flip(array, axis)) if last else node[0]
    found: Bounded = reference.argmax.formula(node.p, x, dim=axis, keepdim=node.attrs["keepdims"])
    return replace(found, value=np.asarray(x.shape[axis] - 1 - found.value)) if last else found


def cum_sum(node: Node) -> Output:
    order = slice(None, None, -1 if node.attrs["reverse"] else 1)

    def step(rows: Tracked) -> Tracked:
        rows = rows[..., order]
        if node.attrs["exclusive"]:
            zeros = Tracked.exact(node.p, np.zeros((*rows.shape[:-1], 1)))
            rows = joined((zeros, rows), lambda parts: np.concatenate(parts, -1))[..., :-1]
        return running_total(rows)[..., order]

    return scanned(step, node[0], int(node[1].item()))


def top_k(node: Node) -> tuple[Output, ...]:
    domain.require(node[0].is_exact, "its input must be known exactly")
    flags = {name: node.attrs.get(name, 1) for name in ("largest", "sorted")}
    k = node.attrs["k"] if "k" in node.attrs else int(node[1].item())
    return reference.topk.formula(node.p, node[0], k=k, dim=node.attrs["axis"], **flags)
