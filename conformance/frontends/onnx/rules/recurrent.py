"""LSTM, GRU and RNN."""

from typing import Any

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule
from reference.numerics import Definition, domain
from reference.shared.recurrent import DIRECTIONS

_OUR_NAMES = {"activation_alpha": "alphas", "activation_beta": "betas", "layout": "batch_first"}
# The first is the weights' width, and the second only says whether the graph may ask for Y.
_IMPLIED = ("hidden_size", "output_sequence")


def attributes_for(op: Definition, node: Node, width: int) -> dict[str, Any]:
    """`width` is the hidden size that the weights have."""
    stated = node.attrs.get("hidden_size", width)
    domain.require(stated == width, f"its hidden_size is {stated}, but its weights have {width}")
    found = {_OUR_NAMES.get(k, k): v for k, v in node.attrs.items() if k not in _IMPLIED}
    for name in sorted(found.keys() - op.attributes.keys()):
        raise ValueError(f"{op.name} has no {name}")
    if "linear_before_reset" in found:
        found["linear_before_reset"] = found["linear_before_reset"] != 0
    if "activations" in found:
        names = [each.decode().lower() for each in found["activations"]]
        ways = len(DIRECTIONS.get(found.get("direction", "forward"), ()))
        # RNN's default names two, whatever the direction.
        found["activations"] = names[:1] if op.name == "rnn" and ways == 1 else names
    return {k: tuple(v) if isinstance(v, list) else v for k, v in found.items()}


def _layer(op: Definition) -> Rule:
    def rule(node: Node) -> OpCall:
        domain.require(node[2] is not None and node[2].shape, "its R is not a matrix")
        return OpCall(op, node.inputs, attributes_for(op, node, node[2].shape[-1]))

    return rule


RULES: dict[str, Rule] = {
    "LSTM": _layer(reference.lstm),
    "GRU": _layer(reference.gru),
    "RNN": _layer(reference.rnn),
}
