"""DynamicQuantizeLSTM, which `quantize_dynamic` writes for an LSTM."""

import reference
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.microsoft.schemas import schema
from conformance.frontends.onnx.rules.recurrent import attributes_for
from reference.numerics import Tracked, domain
from reference.numerics.definition import REQUIRED
from reference.shared.gates import activations_of, with_the_cell_unclipped
from reference.shared.recurrent import layer_of
from reference.uncatalogued.recurrent import dequantized_weight, quantized_lstm

_INPUTS = "X W# R# B? sequence_lens#? initial_h? initial_c? P? W_scale W_zero_point# R_scale R_zero_point#"


@schema(
    _INPUTS,
    hidden_size=REQUIRED,
    direction="forward",
    activations=[b"Sigmoid", b"Tanh", b"Tanh"],
    activation_alpha=[],
    activation_beta=[],
    clip=None,
    input_forget=0,
)
def _dynamic_quantize_lstm(node: Node) -> tuple[Tracked, ...]:
    x, _, _, bias, lengths, h, c, peepholes = node.inputs[:8]
    w = dequantized_weight(node.p, "W", node[1], node[8], node[9])
    r = dequantized_weight(node.p, "R", node[2], node[10], node[11])
    attrs = attributes_for(reference.lstm, node, r.shape[-1])
    initial = {"initial_h": h, "initial_c": c}
    layer = layer_of(
        node.p, 4, x, w, r, bias, lengths, initial, attrs["direction"], False, peepholes
    )
    gates = activations_of(*(attrs[name] for name in ("activations", "alphas", "betas", "clip")))
    # onnxruntime's kernel defines this node, and it does not clip the cell state.
    unclipped = with_the_cell_unclipped(gates)
    return quantized_lstm(layer, unclipped, domain.flag("input_forget", attrs["input_forget"]))


RULES: dict[str, Rule] = {"com.microsoft.DynamicQuantizeLSTM": _dynamic_quantize_lstm}
