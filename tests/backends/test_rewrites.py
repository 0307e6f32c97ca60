"""The optimisers' rewrites are named, and each can be switched off."""

import importlib
from dataclasses import replace

import numpy as np
import onnx
import pytest

from conformance.backends.onnx import ort
from conformance.backends.onnx.switches import Switches, that_matter
from conformance.backends.program import Blueprint
from tests.graphs.written import expectation, of

PLAIN = Blueprint("graph", "float32", 18)
X = {"x": [[-2.0, 0.3], [1.4, 5.0]]}
GRAPHS = {
    "clips": ("r = Relu(x); y = Clip(r, lo, hi)", {"lo": -1.0, "hi": 2.0}),
    "unit": ("r = Tanh(x); m = Mul(one, r); y = Neg(m)", {"one": 1.0}),
    "cast": ("r = Tanh(x); c = Cast(r, to='float32'); y = Neg(c)", {}),
    "folded": ("n = Neg(b); y = Add(x, n)", {"b": [1.0, 2.0]}),
    "twins": ("a = Tanh(x); b = Tanh(x); y = Add(a, b)", {}),
    "linear": ("m = MatMul(x, w); y = Add(m, b)", {"w": X["x"], "b": [1.0, 2.0]}),
    "turned": ("a = Transpose(x, perm=[1, 0]); b = Transpose(a, perm=[1, 0]); y = Neg(b)", {}),
}


def model_of(name):
    nodes, constants = GRAPHS[name]
    return expectation(nodes, X, constants, opset=18).program


def module_of(name):
    pytest.importorskip(name)
    return importlib.import_module(f"conformance.backends.passes.{name}")


def kinds(model):
    return [node.op_type for node in onnx.load_from_string(model).graph.node]


def without(*names):
    return replace(PLAIN, switched_off=names)


@pytest.mark.parametrize(
    ("library", "graph", "rewrite"),
    [
        ("onnxscript", "clips", "FuseSuccessiveClipRelu"),
        ("onnxscript", "unit", "mul_by_1_rule"),
        ("onnxscript", "folded", "FoldConstantsPass.ReferenceEvaluator"),
        ("onnxscript", "twins", "CommonSubexpressionEliminationPass"),
        ("onnxslim", "linear", "FusionGemm"),
        ("onnxslim", "unit", "dead_node_elimination.Mul"),
        ("onnxslim", "folded", "constant_folding"),
        ("onnxslim", "twins", "subexpression_elimination"),
        ("onnxsim", "linear", "fuse_matmul_add_bias_into_gemm"),
        ("onnxsim", "unit", "eliminate_nop_with_unit"),
        ("onnxsim", "folded", "constant_folding"),
    ],
)
def test_a_rewrite_is_named_where_it_fires_and_can_be_left_out(library, graph, rewrite):
    module, model = module_of(library), model_of(graph)
    rewritten = module.transform(PLAIN, model)
    assert kinds(rewritten) != kinds(model)
    assert rewrite in module.fired(PLAIN, model)
    assert rewrite not in module.fired(PLAIN, model_of("turned"))
    assert kinds(module.transform(without(rewrite), model)) == kinds(model)
    assert module.transform(PLAIN, model) == rewritten, "the switch outlasted its call"


def test_an_evaluator_of_onnxscript_is_named_and_a_rule_steps_in_without_it():
    module, model = module_of("onnxscript"), model_of("cast")
    assert module.fired(PLAIN, model)[0] == "FoldConstantsPass.cast"
    assert "Cast" not in kinds(module.transform(without("FoldConstantsPass.cast"), model))
    both = without("FoldConstantsPass.cast", "CastIdentity")
    assert "Cast" in kinds(module.transform(both, model))


@pytest.mark.parametrize(
    ("library", "as_users_do"),
    [
        ("onnxscript", lambda each, model: each.optimizer.optimize(model)),
        ("onnxslim", lambda each, model: each.slim(model)),
        ("onnxsim", lambda each, model: each.simplify(model)[0]),
    ],
)
def test_a_pass_gives_what_users_get_and_writes_nothing(
    library, as_users_do, tmp_path, monkeypatch
):
    module = module_of(library)
    monkeypatch.chdir(tmp_path)
    for model in map(model_of, GRAPHS):
        theirs = as_users_do(importlib.import_module(library), onnx.load_from_string(model))
        for blueprint in (PLAIN, without("no such rewrite")):
            assert onnx.load_from_string(module.transform(blueprint, model)).graph == theirs.graph
        assert set(module.fired(PLAIN, model)) <= set(module.rewrites())
    assert not [*tmp_path.iterdir()]
    assert all(module.rewrites())


@pytest.mark.parametrize(
    ("graph", "first"),
    [("clips", "FuseReluClip"), ("unit", "NoopElimination"), ("linear", "MatMulAddFusion")],
)
def test_onnxruntime_names_its_rules_and_its_transformers(graph, first, capfd):
    assert ort.fired(PLAIN, model_of(graph))[0] == first
    assert first in ort.rewrites()
    assert first not in ort.fired(PLAIN, model_of("turned"))
    assert not capfd.readouterr().err


def test_onnxruntime_runs_without_a_rewrite():
    """It merges the two grids into a third, so the results differ."""
    nodes = (
        "n = Neg(x); a = QuantizeLinear(n, s, z); b = DequantizeLinear(a, s, z); "
        "c = QuantizeLinear(b, t, z); d = DequantizeLinear(c, t, z); y = Neg(d)"
    )
    graph = expectation(nodes, X, {"s": 1.0, "t": 0.125, "z": of("int8", 0)}, opset=18)

    def result(blueprint):
        return ort.load(blueprint, graph.program)(graph.case.inputs)[0]

    assert "DoubleQDQPairsRemover" in ort.fired(PLAIN, graph.program)
    assert np.array_equal(result(without("DoubleQDQPairsRemover")), np.round(X["x"]))
    assert not np.array_equal(result(PLAIN), np.round(X["x"]))


def test_trials_find_rewrites_that_need_each_other_or_stand_in_for_each_other():
    def result_without(off):
        return not off & {"a", "b"}, not off >= {"d", "g"}

    assert that_matter("abcdefgh", result_without) == [*"abdg"]
    assert that_matter("cefh", result_without) == []


def test_a_wrapper_is_gone_after_an_error_and_the_rewrite_that_raised_is_named():
    class Rule:
        def apply(self):
            return "own"

    rule, switches = Rule(), Switches()
    wrapper = (rule, "apply", lambda original, switches: lambda: 1 / 0)
    with (
        pytest.raises(ZeroDivisionError),
        switches.wrapping([wrapper]),
        switches.noting_errors("r"),
    ):
        rule.apply()
    assert (rule.apply(), vars(rule), switches.fired) == ("own", {}, {"r"})
