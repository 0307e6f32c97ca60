"""ONNX graphs, as a `Language`."""

from conformance.graphs.onnx.generating import generated
from conformance.graphs.onnx.generating.variations import varied
from conformance.graphs.onnx.truth import expected
from conformance.graphs.onnx.trying import blamed, known_as_an_op, tried

PLAIN_NODES = ("Identity", "Neg")
__all__ = ["PLAIN_NODES", "blamed", "expected", "generated", "known_as_an_op", "tried", "varied"]
