from collections.abc import Sequence
from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value

_SPELLED = (
    *("Sigmoid", "Tanh", "Relu", "Softsign", "Softplus", "LeakyRelu", "Elu"),
    *("ThresholdedRelu", "HardSigmoid", "Affine", "ScaledTanh"),
)
_THEIRS = {name.lower(): name for name in _SPELLED}


def lstm(
    initial_c: Value | None, peepholes: Value | None, input_forget: bool, **others: Any
) -> list[Value]:
    usual, own = ("sigmoid", "tanh", "tanh"), {"input_forget": int(input_forget)}
    return _layer("LSTM", usual, own, [initial_c, peepholes], **others)


def gru(linear_before_reset: bool, **others: Any) -> list[Value]:
    own = {"linear_before_reset": int(linear_before_reset)}
    return _layer("GRU", ("sigmoid", "tanh"), own, [], **others)


def rnn(**arguments: Any) -> list[Value]:
    return _layer("RNN", ("tanh",), {}, [], **arguments)


def _layer(
    kind: str,
    usual: tuple[str, ...],
    own: dict[str, Any],
    further: Sequence[Value | None],
    input: Value,
    weight: Value,
    recurrence: Value,
    bias: Value | None,
    lengths: Value | None,
    initial_h: Value | None,
    direction: str,
    batch_first: bool,
    activations: Sequence[str],
    alphas: Sequence[float],
    betas: Sequence[float],
    clip: float | None,
    sequence: bool,
) -> list[Value]:
    graph = input.graph
    if batch_first and graph.opset < 14:
        raise Declined(f"ONNX's {kind} has no layout below opset 14")
    times = 2 if direction == "bidirectional" and len(activations) == len(usual) else 1
    names = [_THEIRS[name.lower()] for name in activations]
    found = graph.outputs(
        3 if kind == "LSTM" else 2,
        kind,
        *(input, weight, recurrence, bias, lengths, initial_h, *further),
        hidden_size=recurrence.axes[-1],
        direction=direction,
        layout=1 if batch_first else None,
        activations=None if tuple(activations) == usual else names * times,
        activation_alpha=[*map(float, alphas)] * times or None,
        activation_beta=[*map(float, betas)] * times or None,
        clip=None if clip is None else float(clip),
        **own,
    )
    if sequence:
        return found
    graph.nodes[-1].output[0] = ""  # A runtime may then take another path.
    return found[1:]
