"""Our adapters hand a whole graph to a runtime, and read all that it gives."""

import importlib.util

import pytest

from conformance.graphs.onnx import tried
from conformance.graphs.onnx.trying import blueprint_for
from conformance.workers.pool import Pool
from tests.graphs.written import backend, expectation, of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "library"), [("tvm-graph", "tvm"), ("openvino-graph", "openvino")]
)
def test_outputs_of_every_kind_are_read_and_nothing_is_kept(name, library, tmp_path, monkeypatch):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    runtime = backend(name)
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    graph = expectation(
        "passed = Dropout(x); sizes = Shape(u); total = ReduceSum(u, keepdims=0); "
        "low = Less(u, c); k = Neg(c)",
        {"x": [1.5, -2], "u": [[3, -4]]},
        {"c": 0.5},
        outputs=["passed", "sizes", "total", "low", "k"],
    )
    with Pool() as pool:
        assert tried(graph, runtime, pool).conforms
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("node", "hint"),
    [
        ("y = Neg(x)", "bfloat16"),
        ("y = Cast(x, to='float16')", "float32"),
        ("y = Cast(x, to='float64')", "float64"),
    ],
)
def test_the_one_dtype_of_a_graph_holds_each_of_its_reals(node, hint):
    graph = expectation(node, {"x": of("bfloat16", [1])})
    assert blueprint_for(graph, backend("ort-graph")).dtype == hint
