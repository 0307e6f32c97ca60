"""Nodes on integers are judged exactly in each dtype that ONNX allows, and the ledger knows them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from conformance.core.dtypes import INTEGERS
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from conformance.model.graph.subgraph import case_of
from tests.small_models import checker, model

OPSET = min(onnx.defs.onnx_opset_version(), 26)
X = np.array([[3, -7, 5], [-2, 4, 5]])
Y = np.array([[2, 3, -4], [1, -3, 2]])
LAST = [1]
# A type, its inputs and its attributes. A list stays int64, and an array takes the dtype under test.
NODES = [
    *((kind, [X, Y], {}) for kind in ("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "PRelu")),
    *((kind, [X], {}) for kind in ("Neg", "Relu", "Abs", "Sign", "ReduceSum", "ReduceMin")),
    *(
        (f"Reduce{kind}", inputs, attrs)
        for kind in ("Sum", "Prod", "Mean", "L1", "L2", "SumSquare", "Max", "Min")
        for inputs, attrs in [([X, LAST], {"keepdims": 0}), ([X], {"noop_with_empty_axes": 1})]
    ),
    *(
        (kind, [X, 1], {"exclusive": exclusive, "reverse": reverse})
        for kind in ("CumSum", "CumProd")
        for exclusive, reverse in [(0, 0), (1, 0), (1, 1)]
    ),
    *(
        (kind, [X // 4], {"axis": -1, "select_last_index": last})
        for kind in ("ArgMax", "ArgMin")
        for last in (0, 1)
    ),
    ("ReduceMax", [X[:, :0], LAST], {}),
    ("Mod", [X, Y], {"fmod": 1}),
    ("Pow", [X, abs(Y).tolist()], {}),
    ("Clip", [X, np.array(1), np.array(4)], {}),
    ("TopK", [X // 4, [2]], {}),
    ("TopK", [X, [2]], {"largest": 0, "sorted": 0}),
    ("MatMul", [X, Y.T], {}),
    ("Gemm", [X, Y, Y[0, :2]], {"transB": 1, "alpha": 2.0, "beta": 3.0}),
    ("Einsum", [X, Y], {"equation": "ik,jk"}),
    ("Einsum", [X[:, :2]], {"equation": "ii->i"}),
    ("Einsum", [X, Y, Y], {"equation": "...k,...k,...k->..."}),
]


def built(kind, inputs, attrs, dtype):
    def typed(x):
        held = x if np.dtype(dtype).kind == "i" or not isinstance(x, np.ndarray) else abs(x)
        return np.array(held, dtype if isinstance(x, np.ndarray) else np.int64)

    arrays = {f"x{at}": typed(x) for at, x in enumerate(inputs)}
    node = helper.make_node(kind, [*arrays], ["y", "places"][: 1 + (kind == "TopK")], **attrs)
    return node, arrays


def truth_of(node, arrays):
    return Truth.of(case_of([node], OPSET, arrays, node.output))


def run(node, arrays):
    """By onnxruntime, or where that has no kernel by ONNX's own evaluator."""
    given = [
        helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
        for k, v in arrays.items()
    ]
    graph = helper.make_graph(
        [node], "g", given, [*map(helper.make_empty_tensor_value_info, node.output)]
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
    try:
        return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, arrays)
    except NoKernel:
        found = ReferenceEvaluator(proto).run(None, arrays)
    # That one gives a sum of squares in 64 bits.
    return [found[0].astype(arrays["x0"].dtype)] if node.op_type == "ReduceSumSquare" else found


def dtypes_of(kind):
    allowed = onnx.defs.get_schema(kind, OPSET).type_constraints[0].allowed_type_strs
    return [dtype for dtype in INTEGERS if f"tensor({dtype})" in allowed]


@pytest.mark.slow
@pytest.mark.skipif(OPSET < 26, reason="this ONNX has no CumProd")
@pytest.mark.parametrize(("kind", "inputs", "attrs"), NODES, ids=[each[0] for each in NODES])
def test_a_runtime_conforms_and_an_error_of_two_does_not(kind, inputs, attrs):
    assert dtypes_of(kind)
    for dtype in dtypes_of(kind):
        node, arrays = built(kind, inputs, attrs, dtype)
        truth, (first, *others) = truth_of(node, arrays), map(np.array, run(node, arrays))
        assert not judge(truth, Outcome((first, *others))).divergences, dtype
        first.flat[0] ^= 2
        assert judge(truth, Outcome((first, *others))).divergences, dtype


def conforms(kind, x, result):
    truth = truth_of(*built(kind, [np.array(x)], {"keepdims": 0}, "int64"))
    return not judge(truth, Outcome((np.array(result),))).divergences


def test_a_mean_or_a_root_may_round_either_way_and_is_exact_past_float64():
    assert [n for n in range(-5, 5) if conforms("ReduceMean", [-1, -2], n)] == [-2, -1]
    assert [n for n in range(9) if conforms("ReduceL2", [3, 4], n)] == [5]
    assert [n for n in range(9) if conforms("ReduceL2", [3, 5], n)] == [5, 6]
    assert [n for n in range(4) if conforms("ReduceMean", [2**60 + 1, 2**60 + 3], 2**60 + n)] == [2]


def test_a_sample_of_integers_may_be_rounded_or_cut():
    node = helper.make_node("GridSample", ["x", "grid"], ["y"], align_corners=1)
    truth = truth_of(node, {"x": np.uint8([[[[10, 15]]]]), "grid": np.zeros((1, 1, 1, 2), "f")})
    results = {n: Outcome((np.full((1, 1, 1, 1), n, np.uint8),)) for n in range(10, 16)}
    assert [n for n, each in results.items() if not judge(truth, each).divergences] == [12, 13]


def test_a_scattered_mean_is_floored_though_its_sum_passes_the_range():
    x, places = np.array([2**63 - 1, -3, 9]), [0, 0, 1]
    inputs = [x, places, np.array([2**63 - 1, 2**63 - 2, 0])]
    (answer,) = truth_of(*built("ScatterElements", inputs, {"reduction": "mean"}, "int64")).answers
    assert answer.value.tolist() == [2**63 - 2, -2, 9]


@pytest.mark.parametrize(
    ("kind", "inputs", "attrs", "message"),
    [
        ("Gemm", [X, Y.T], {"alpha": 0.5}, "alpha must be a whole number"),
        ("Gemm", [X, Y.T, Y], {}, "C of shape .* does not broadcast"),
        ("Einsum", [X, Y], {"equation": "ik,kj"}, "does not fit its operands"),
        ("Clip", [X, Y], {}, "no single number"),
        ("ReduceMean", [X[:0]], {}, "a mean of nothing"),
        ("ReduceSumSquare", [X * 2**15], {}, "does not fit int32"),
        ("CumSum", [X, 2], {}, "axis must lie in"),
    ],
)
def test_a_node_without_a_defined_answer_says_why(kind, inputs, attrs, message):
    node, arrays = built(kind, inputs, attrs, "int32")
    with pytest.raises(ValueError, match=message):
        Truth.of(case_of([node], 18, arrays, node.output))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "dtype", "body", "x", "entry"),
    [
        ("ort", "int64", "y = Pow(x, c)", 3, "ort-int64-power-is-float64"),
        *(
            pytest.param("openvino", *row, marks=pytest.mark.nightly)
            for row in [
                ("int32", "y = Mod(x, c)", 1234567891, "openvino-integers-pass-through-float32"),
                ("int64", "y = Clip(x, c)", 2**32 + 50, "openvino-int64-is-int32"),
                ("uint8", "y = Div(x, c)", 60, "openvino-8-bit-quotient-is-rounded"),
            ]
        ),
    ],
)
def test_check_names_the_entry_of_an_integer_case(
    backend, dtype, body, x, entry, command, tmp_path
):
    proto = model(f"({dtype}[n] x) => ({dtype}[n] y)", body, 18)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(34, dtype), "c"))
    check = checker(command, tmp_path)
    status, output, found = check(proto, f"--backend={backend}", x=np.array([x, 1], dtype))
    assert (status, [layer["entry"] for layer in found["wrong_layers"]]) == (1, [entry]), output
