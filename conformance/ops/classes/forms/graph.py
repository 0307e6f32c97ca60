from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value


def cross_entropy(label_smoothing: float, **rest: Any) -> Value:
    if label_smoothing or rest["target"].dtype == rest["input"].dtype:
        raise Declined("ONNX's SoftmaxCrossEntropyLoss has no label smoothing or probabilities")
    return _loss("SoftmaxCrossEntropyLoss", **rest)


def nll_loss(**arguments: Any) -> Value:
    return _loss("NegativeLogLikelihoodLoss", **arguments)


def _loss(kind: str, input: Value, target: Value, weight: Value | None, **attributes: Any) -> Value:
    if len(input.axes) < 2:
        raise Declined(f"ONNX's {kind} needs a batch axis")
    return input.graph.node(kind, input, target, weight, **attributes)
