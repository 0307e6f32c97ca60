"""Conditions on the nodes of a graph at which several importers stumble."""

from conformance.ledger.patterns import Match


def stored_constant(match: Match, tensor: str) -> bool:
    """The model holds its value, so that no node has to compute it."""
    return match.names[tensor] in match.wiring.stored


def norm_broadcasts_its_weights(match: Match, tensor: str) -> bool:
    """The norm that gives it has a scale or a bias in another shape than that of the normalised axes."""
    node, values = match.node(tensor), match.wiring.values
    normalised = values[node.inputs[0]].shape[node.attrs.get("axis", -1) :]
    return any(values[name].shape != normalised for name in node.inputs[1:] if name)
