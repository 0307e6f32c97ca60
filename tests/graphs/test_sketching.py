"""What a pass made of a graph is kept for the report."""

import onnx

from conformance.graphs.onnx.sketching import is_changed, sketch_of_model
from reports.format.sketches import Node, Sketch, Tensor
from tests.graphs.written import expectation, of


def model(factor=2.0, axes=("n",), **fields):
    nodes, inputs = "t = Mul(x, c); y = Elu(t, alpha=0.1)", {"x": of("float32", [1], axes=[*axes])}
    return expectation(nodes, inputs, {"c": factor}, **fields).program


def test_another_constant_or_input_is_a_change_and_another_place_for_a_constant_is_not():
    assert is_changed(model(), model(3.0))
    assert is_changed(model(), model(axes=[1]))
    assert not is_changed(model(), model(constant_nodes=True))


def test_a_sketch_has_the_constants_of_nodes_and_any_name():
    found = onnx.load_from_string(model(constant_nodes=True))
    found.graph.node[1].output[0] = found.graph.node[2].input[0] = name = "/a.b), <c>"
    assert sketch_of_model(found.SerializeToString()) == Sketch(
        (Tensor("x", "float32", ("n",)),),
        (Tensor("c", "float32", (), 2.0),),
        (Node("Mul", ("x", "c"), (name,)), Node("Elu", (name,), ("y",), ("alpha=0.1",))),
        ("y",),
    )
