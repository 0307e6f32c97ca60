from conformance.forms import Declined
from conformance.forms.graph._builder import Value


def cross_entropy(
    input: Value,
    target: Value,
    weight: Value | None,
    *,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> Value:
    if label_smoothing:
        raise Declined("ONNX's SoftmaxCrossEntropyLoss has no label smoothing")
    return _loss("SoftmaxCrossEntropyLoss", input, target, weight, reduction, ignore_index)


def nll_loss(
    input: Value, target: Value, weight: Value | None, *, reduction: str, ignore_index: int
) -> Value:
    return _loss("NegativeLogLikelihoodLoss", input, target, weight, reduction, ignore_index)


def _loss(
    kind: str, input: Value, target: Value, weight: Value | None, reduction: str, ignore_index: int
) -> Value:
    if len(input.axes) < 2:
        raise Declined(f"ONNX's {kind} needs a batch axis")
    g = input.graph
    return g.node(kind, input, target, weight, reduction=reduction, ignore_index=ignore_index)
