"""Reading a model with subgraphs and functions, and evaluating it exactly."""

import numpy as np
import onnx
import pytest

from conformance.core.errors import UsageError
from conformance.frontends.onnx.evaluation import unknown
from conformance.model.graph import plain, unrolling
from conformance.model.graph.reading import graph_of, read_model
from conformance.model.layers.distance import distance
from tests import branching_models as models
from tests.small_models import model

SAME_SHAPE = "(float[2, 8] x) => (float[2, 8] y)"
TURN = "body = b (int64 i, bool go, float[2, 8] h) => (bool go, float[2, 8] next) { next = Sin(h) }"
SCAN = "body = b (float[8] row) => (float[8] r) { r = Sin(row) }"


def graph(proto):
    return graph_of(proto.SerializeToString())


def exact(found, inputs):
    return {name: array for _, each in plain.walk(found, inputs) for name, array in each.items()}


def unrolled(source, inputs):
    """With the exact model's decisions."""

    def value_of(unroller, name):
        so_far = unroller.graph_of(unroller.before(name, ()), (), [onnx.ValueInfoProto(name=name)])
        return (
            so_far.weight(name)
            if name in so_far.weights
            else (inputs | exact(so_far, inputs))[name]
        )

    return unrolling.Unroller(source, None, value_of).unrolled()


def calling(functions, call="mine.F(x)"):
    imports = '<ir_version: 9, opset_import: ["" : 20, "mine" : 1]>'
    return onnx.parser.parse_model(f"{imports} g {SAME_SHAPE} {{ y = {call} }} {functions}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        models.branches,
        models.recurrence,
        models.halving,
        models.nested,
        models.scan,
        models.scan_of_batches,
        models.appending,
        models.mapping,
        models.calling,
    ],
)
def test_the_exact_model_gives_what_onnxruntime_does_whole_and_unrolled(make):
    from conformance.backends.onnx.ort import onnxruntime
    from conformance.core.values import as_array

    proto, inputs = make()
    theirs = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)
    for found in (whole := graph(proto), unrolled(whole, inputs)):
        ours = exact(found, inputs)
        for name, expected in zip(whole.outputs, theirs, strict=True):
            assert distance(as_array(expected), ours[name]) < 1e-6


def test_a_loop_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(plain, "_MOST_WORK", 100_000)
    monkeypatch.setattr(unrolling, "_MOST_STEPS", 40)
    found, inputs = graph(model(SAME_SHAPE, f'y = Loop<{TURN}>("", "", x)')), {"x": models.ROWS}
    assert exact(found, inputs) == {}
    assert "too long to follow" in unknown(unrolled(found, inputs).nodes[-1], found.opset)


@pytest.mark.parametrize(
    ("node", "why"),
    [
        (f"Loop<{TURN}>(pair, on, x)", "its trip count has 2 elements, and must have one"),
        (f"Loop<{TURN}>(two, on, x, x)", "its body must take 4 inputs"),
        (f"Scan<num_scan_inputs = 2, {SCAN}>(x)", "its num_scan_inputs is not that of its inputs"),
        (f"Scan<num_scan_inputs = 1, scan_input_axes = [2], {SCAN}>(x)", "has no axis 2"),
        (
            f"Scan<num_scan_inputs = 1, scan_input_directions = [2], {SCAN}>(x)",
            "a direction of 0 or 1",
        ),
        (f"Scan<{SCAN}>(x)", "it lacks the attribute num_scan_inputs"),
        ("Loop(two, on, x)", "it lacks the attribute body"),
    ],
    ids=range(7),
)
def test_a_malformed_control_node_is_left_whole_with_the_reason(node, why):
    weights = {"pair": np.int64([1, 2]), "two": np.int64(2), "on": True}
    found = unrolled(graph(model(SAME_SHAPE, f"y = {node}", **weights)), {"x": models.ROWS})
    assert why in unknown(found.nodes[-1], found.opset)


def test_a_function_has_its_defaults_its_imports_and_its_names():
    found = graph(models.calling()[0])
    leak, gelu, wave, loop = found.nodes
    assert [each.name for each in (leak, gelu, wave)] == ["leak", "Leak/Gelu_1", "wave"]
    later = loop.attribute[0].g.node[1]
    assert (leak.attribute[0].f, later.attribute[0].f, later.name) == (
        0.5,
        0.25,
        "leak@inner@second",
    )
    assert "com.microsoft" in {each.domain for each in found.proto.opset_import}
    assert [node.op_type for node in found.calling] == ["Block", "Loop"]


def test_a_function_may_leave_out_inputs_and_attributes_and_give_an_input_back():
    function = """<domain: "mine", opset_import: ["" : 20]> F <rate> (a, low) => (b, a)
        { c = Clip(a, low) b = LeakyRelu<alpha: float = @rate>(c) }"""
    proto = calling(function)
    proto.graph.node[0].output.append("again")
    found = exact(graph(proto), {"x": models.ROWS})
    np.testing.assert_allclose(found["y"], np.maximum(models.ROWS, 0.01 * models.ROWS), 1e-6)
    np.testing.assert_array_equal(found["again"], models.ROWS)


def test_a_function_whose_opset_has_other_ops_is_not_judged():
    found = graph(
        calling('<domain: "mine", opset_import: ["" : 11]> F (a) => (b) { b = Softmax(a) }')
    )
    assert "imports opset 11, whose Softmax is not that of" in unknown(found.nodes[0], found.opset)
    assert found.model_of(found.nodes, (), (), ()).functions


@pytest.mark.parametrize(
    ("body", "call", "why"),
    [
        ("b = mine.F(a)", "mine.F(x)", "its function F calls itself"),
        ("b = Neg(a)", "mine.F(x, x)", "F_0 has more inputs or outputs than F"),
        ("b = Neg(nowhere)", "mine.F(x)", "nothing gives the tensor 'nowhere'"),
    ],
)
def test_a_function_that_is_not_valid_is_refused(body, call, why):
    function = f'<domain: "mine", opset_import: ["" : 20, "mine" : 1]> F (a) => (b) {{ {body} }}'
    with pytest.raises(UsageError, match=why):
        graph(calling(function, call))


def test_a_branchs_weights_in_another_file_stay_there(tmp_path):
    proto, inputs = models.branches()
    expected = exact(graph(proto), inputs)["y"]
    (weight,) = (each for each in proto.graph.initializer if each.name == "w")
    proto.graph.node[2].attribute[0].g.initializer.append(weight)
    proto.graph.initializer.remove(weight)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=100)
    found = read_model(tmp_path / "m.onnx")
    assert list(found.outside) == ["w@weight"]
    np.testing.assert_array_equal(exact(found, inputs)["y"], expected)
