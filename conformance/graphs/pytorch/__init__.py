"""PyTorch programs of a few calls, as a `Language`."""

from conformance.graphs.pytorch.generating import generated
from conformance.graphs.pytorch.known import known_as_an_op
from conformance.graphs.pytorch.truth import expected
from conformance.graphs.pytorch.trying import blamed, tried

PLAIN_NODES = ("clone", "neg")
__all__ = ["PLAIN_NODES", "blamed", "expected", "generated", "known_as_an_op", "tried"]
