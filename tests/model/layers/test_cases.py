"""A quantized node is a case of the catalogue, so that the ledger's entries match it."""

import ml_dtypes
import numpy as np
import pytest

from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.cases import Nodes, cases_of
from conformance.model.layers.grouping import layers_between
from tests.frontends.fused.nodes import pinned
from tests.small_models import checker, model

REALS, BYTES = np.ones((1, 32), np.float32), np.ones((1, 32), np.uint8)
STEP, HALF = np.float32(0.5), np.float16(0.5)
NODES = {
    "quantize_linear": (
        "(float[1, 32] x) => (int4[1, 32] y)",
        "y = QuantizeLinear(x, s, z)",
        {"x": REALS, "s": STEP, "z": ml_dtypes.int4(1)},
        ("float32", {"format": "int4"}),
    ),
    "dequantize_linear": (
        "(uint8[1, 32] x) => (float16[1, 32] y)",
        "y = DequantizeLinear<axis = 0>(x, s)",
        {"x": BYTES, "s": HALF[None]},
        ("float16", {"axis": 0, "format": ""}),
    ),
    "matmul_integer": (
        "(uint8[1, 32] x) => (int32[1, 1] y)",
        'y = MatMulInteger(x, w, "", z)',
        {"x": BYTES, "w": BYTES.T.view(np.int8), "z": np.int8([3])},
        ("uint8", {}),
    ),
    "conv2d_integer": (
        "(int8[1, 2, 4, 4] x) => (int32[1, 1, 3, 3] y)",
        "y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, z)",
        {"x": np.ones((1, 2, 4, 4), np.int8), "w": BYTES.reshape(1, 2, 4, 4), "z": np.int8([3])},
        ("int8", {"padding": (1, 1)}),
    ),
    "matmul_nbits": (
        "(float[1, 32] x) => (float[1, 1] y)",
        "y = com.microsoft.MatMulNBits<K = 32, N = 1, bits = 8, block_size = 16>(x, w, s, z)",
        {"x": REALS, "w": BYTES.reshape(1, 2, 16), "s": REALS[0, :2], "z": BYTES[0, :2]},
        ("float32", {"bits": 8}),
    ),
}


@pytest.mark.parametrize("op", NODES)
def test_the_node_is_a_case_with_its_weights_as_constants(op):
    signature, body, arrays, (dtype, attrs) = NODES[op]
    x, *weights = arrays.items()
    proto = model(signature, body, 21, **dict(weights))
    given = ModelWithInputs(graph_of(proto.SerializeToString()), dict([x]))
    (layer,) = layers_between(given.graph, {"y"})
    (case,) = cases_of(Nodes.of(given, layer, given.inputs))
    assert (case.variant().op.name, case.dtype) == (op, dtype)
    assert attrs.items() <= case.attrs.items()
    assert case.operands.constants
    assert "input" not in case.operands.constants


@pytest.mark.slow
@pinned
def test_check_names_the_entry_of_a_node_that_gives_float8(command, tmp_path):
    proto = model(
        "(float[3] x) => (float8e5m2[3] y)",
        "y = QuantizeLinear<saturate = 0>(x, s, z)",
        s=np.float32(1),
        z=ml_dtypes.float8_e5m2(0),
    )
    status, _, found = checker(command, tmp_path)(proto, x=np.float32([3, 64000, 70000]))
    entries = [layer["entry"] for layer in found["wrong_layers"]]
    assert (status, entries) == (1, ["ort-float8-overflow-is-nan"])
