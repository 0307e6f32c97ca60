"""The patterns are those that onnxruntime fuses, and a fault of a fusion is blamed on its optimiser."""

import onnx
import onnxruntime
import pytest

from conformance.backends.onnx import graph
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.opsets import HOME_OPSET
from conformance.core.variant import Variant
from conformance.ops import CATALOGUE
from tests.helpers import opconform, strict_json

pytestmark = pytest.mark.slow


def optimised(name, attrs, opset, folder):
    op = CATALOGUE.ops[name]
    variant = Variant.of(op, "float32", attrs, op.spaces[0].shapes[0], {})
    model = graph.export(Program(variant, REGISTRY.backends["ort-graph"].at(opset)).blueprint())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    onnxruntime.InferenceSession(model, options)
    return [node.op_type for node in onnx.load(folder / "optimised.onnx").graph.node]


@pytest.mark.parametrize(
    ("name", "attrs", "kernel", "gone"),
    [
        ("attention_pattern", {}, "Attention", "Softmax"),
        ("conv_pattern", {"then": "batch norm"}, "Conv", "BatchNormalization"),
        ("conv_pattern", {"then": "relu"}, "FusedConv", "Relu"),
        ("gelu_pattern", {"gate": "erf"}, "Gelu", "Erf"),
        ("gelu_pattern", {"gate": "erf", "miss": "bias"}, "BiasGelu", "Erf"),
        ("gelu_pattern", {"gate": "tanh"}, "FastGelu", "Tanh"),
        ("gelu_pattern", {"gate": "sigmoid"}, "QuickGelu", "Sigmoid"),
        ("layer_norm_pattern", {}, "LayerNormalization", "Sqrt"),
        ("layer_norm_pattern", {"centred": False}, "SimplifiedLayerNormalization", "Sqrt"),
        ("matmul_pattern", {}, "FusedMatMul", "Div"),
        ("skip_layer_norm_pattern", {}, "SkipLayerNormalization", "Add"),
    ],
)
def test_each_pattern_is_fused_at_an_opset_of_the_default_profile(
    name, attrs, kernel, gone, tmp_path
):
    graphs = [
        optimised(name, attrs, each, tmp_path) for each in (HOME_OPSET, *CATALOGUE.ops[name].opsets)
    ]
    assert any(kernel in nodes and gone not in nodes for nodes in graphs), graphs


def test_a_divergence_that_needs_the_optimiser_says_so_and_has_a_repro(tmp_path):
    options = ("--op=layer_norm_pattern", "--backend=ort-graph", "--dtype=float32", "--no-ledger")
    done = opconform("run", *options, "--profile=quick", "-n0", cwd=tmp_path)
    assert done.returncode == 1, done.stdout
    findings = strict_json(tmp_path / "conformance-report/results.json")["findings"]
    found = next(each for each in findings if each["symptom"] == "value")
    assert found["at_fault"]["grounds"] == "optimiser"
    assert "optimis" in found["blame"]
    assert opconform("repro", found["id"], cwd=tmp_path).returncode == 0
