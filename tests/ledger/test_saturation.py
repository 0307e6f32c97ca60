"""The model of saturating integer products follows onnxruntime's kernels, in each node that uses them."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from conformance.backends import environment
from conformance.backends.registry import REGISTRY
from conformance.core.outcome import Outcome
from conformance.frontends.onnx.protos import type_of
from conformance.judging.judge import Truth
from conformance.ledger.entries import our_ledger
from conformance.ledger.matching import Ledger
from conformance.model.graph.subgraph import case_of
from conformance.search.judged import JudgedCase
from tests.frontends.fused.nodes import session_of

ENTRY = next(e for e in our_ledger().divergence if e.id == "ort-int8-product-saturates")
SATURATES = ENTRY.fits_processor(environment.processor_flags())
OPSET = 21


def codes(dtype, *shape):
    ends = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(ends.min, ends.max + 1, shape).astype(dtype)


def node(kind, inputs, output="y", **attrs):
    domain, _, kind = kind.rpartition(".")
    return helper.make_node(kind, inputs.split(), [output], domain=domain, **attrs)


def scaled(x, w, zero=0):
    """The operands, with scales that keep the result inside its codes' range."""
    depth = w.size // len(w) if w.ndim > 2 else x.shape[-1]
    found = {"x": x, "xs": np.float32(0.5), "xz": x.dtype.type(101), "w": w, "ws": np.float32(0.25)}
    return found | {"wz": np.int8(zero), "ys": np.float32(20 * depth**0.5), "yz": x.dtype.type(100)}


def between_conversions(kind, **attrs):
    """The optimiser shifts only codes that stay inside the graph."""
    return [
        node("DequantizeLinear", "x xs xz", "real"),
        node("Abs", "real", "size"),
        node("QuantizeLinear", "size xs xz", "codes"),
        node("DequantizeLinear", "codes xs xz", "a"),
        node("DequantizeLinear", "w ws wz", "b"),
        node(kind, "a b", "c", **attrs),
        node("QuantizeLinear", "c ys yz", "result"),
        node("DequantizeLinear", "result ys yz"),
    ]


LINEAR = "x xs xz w ws wz ys yz"
ROWS, COLUMNS = codes("uint8", 2, 5, 37), codes("int8", 37, 9)
IMAGE, FILTERS = codes("uint8", 2, 3, 6, 7), codes("int8", 4, 3, 3, 3)
WIDE = codes("uint8", 1, 8, 6, 7)
GRAPHS = {
    "MatMulInteger": ([node("MatMulInteger", "x w xz wz")], scaled(ROWS, COLUMNS, 3)),
    "one row": ([node("MatMulInteger", "x w")], scaled(ROWS[0, :1], COLUMNS)),
    "ConvInteger": (
        [node("ConvInteger", "x w xz", pads=[1, 0, 2, 1])],
        scaled(IMAGE.view("int8"), FILTERS.view("uint8")),
    ),
    "QLinearMatMul": ([node("QLinearMatMul", LINEAR)], scaled(ROWS, COLUMNS, -5)),
    "QLinearConv": ([node("QLinearConv", LINEAR, pads=[1] * 4)], scaled(IMAGE, FILTERS, 2)),
    "symmetric filters": (
        [node("QLinearConv", LINEAR, pads=[1] * 4, strides=[2, 1])],
        scaled(WIDE, codes("int8", 16, 8, 3, 3)),
    ),
    "groups": ([node("QLinearConv", LINEAR, group=8)], scaled(WIDE, codes("int8", 16, 1, 3, 3))),
    "channels last": (
        [node("com.microsoft.QLinearConv", LINEAR, channels_last=1)],
        scaled(IMAGE.transpose(0, 2, 3, 1).copy(), FILTERS),
    ),
    "QGemm": (
        [helper.make_node("QGemm", LINEAR.split()[:6], ["y"], domain="com.microsoft")],
        scaled(ROWS[0], COLUMNS),
    ),
    "MatMulIntegerToFloat": (
        [node("com.microsoft.MatMulIntegerToFloat", "x w xs ws xz wz")],
        scaled(ROWS, COLUMNS),
    ),
    "DynamicQuantizeMatMul": (
        [node("com.microsoft.DynamicQuantizeMatMul", "x w ws wz")],
        scaled(ROWS.astype(np.float32), COLUMNS),
    ),
    "MatMul": (between_conversions("MatMul"), scaled(ROWS, COLUMNS)),
    "Gemm": (between_conversions("Gemm", transB=1), scaled(ROWS[0], COLUMNS.T.copy())),
    "shifted Conv": (
        between_conversions("Conv", pads=[1] * 4),
        scaled(IMAGE.view("int8"), FILTERS),
    ),
}


def result_of(nodes, given):
    x = helper.make_tensor_value_info(
        "x", helper.np_dtype_to_tensor_dtype(given["x"].dtype), given["x"].shape
    )
    weights = [numpy_helper.from_array(v, name) for name, v in given.items() if name != "x"]
    graph = helper.make_graph(nodes, "g", [x], [helper.make_empty_tensor_value_info("y")], weights)
    imports = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=10)
    return session_of(model).run(None, {"x": given["x"]})[0]


def status(nodes, given, result):
    kind = type_of(nodes[-3] if nodes[1:] else nodes[0])
    target = REGISTRY.backends["ort-graph"].at(OPSET)
    scoped = Ledger((ENTRY,)).for_node(kind, result.dtype.name, target)
    truth = Truth.of(case_of(nodes, OPSET, given, ["y"]))
    return JudgedCase.of(truth, Outcome((result,)), scoped).status


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAPHS)
def test_it_explains_what_the_kernel_gives_and_nothing_near_that(name):
    nodes, given = GRAPHS[name]
    given = {key: np.asarray(value) for key, value in given.items()}
    result = result_of(nodes, given)
    assert status(nodes, given, result) == ("known" if SATURATES else "pass")
    off = result * np.float32(1.001) if result.dtype.kind == "f" else result ^ 1
    assert status(nodes, given, off) == "fail"


def test_it_does_not_excuse_a_depthwise_convolution():
    """With one filter for each channel the kernel is exact, and with two it is not."""
    image, nodes = np.full((1, 2, 1, 2), 255, np.uint8), [node("QLinearConv", LINEAR, group=2)]
    for filters, verdict in ((2, "fail"), (4, "known")):
        given = scaled(image, np.full((filters, 1, 1, 2), 127, np.int8))
        given = {key: np.asarray(value) for key, value in given.items()}
        steps = (32767 - 2 * 101 * 127) * 0.125 / given["ys"]
        result = np.full((1, filters, 1, 1), round(steps) + 100, np.uint8)
        assert status(nodes, given, result) == verdict


def test_it_does_not_excuse_scales_that_are_taken_along_the_wrong_axis():
    """The optimiser gives the filters the scales of the input channels. Nothing saturates here."""
    given = scaled(np.full((1, 2, 1, 1), 111, np.uint8), np.int8([[1, 2], [3, 4]])[..., None, None])
    given |= {"ws": np.float32([1, 3]), "wz": np.int8([0, 0]), "ys": np.float32(1)}
    given = {key: np.asarray(value) for key, value in given.items()}
    nodes = between_conversions("Conv")
    for result, verdict in (([35, 75], "pass"), ([15, 105], "fail")):
        assert status(nodes, given, np.float32(result).reshape(1, 2, 1, 1)) == verdict
