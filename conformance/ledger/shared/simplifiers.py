"""What both onnxslim and onnxsim forget to check."""

import numpy as np

from conformance.ledger.patterns import Match


def lists_every_axis_in_order(match: Match, tensor: str, other: str) -> bool:
    """It names each of the other tensor's axes, from the first to the last."""
    rank = match[other].ndim
    return bool(np.array_equal(match[tensor] % rank, np.arange(rank)))


def joins_an_empty_constant_that_has_a_length(match: Match, tensor: str) -> bool:
    """Its Concat takes a constant that is empty along another axis than the one it is joined on."""
    node, wiring = match.node(tensor), match.wiring
    parts = (wiring.values[name] for name in node.inputs if name in wiring.constants)
    return any(not each.size and each.shape[node.attrs["axis"]] for each in parts)


def follows_from_shapes_and_constants(match: Match, tensor: str) -> bool:
    """It does not depend on the values of the graph's inputs."""
    known = {"", *match.wiring.constants}
    for node in match.wiring.nodes:
        if node.kind in ("Shape", "Size") or known.issuperset(node.inputs):
            known.update(node.outputs)
    return match.names[tensor] in known
