"""The generator gives valid, varied graphs as they are wanted, and each motif can be built."""

import collections
import functools

import numpy as np
import onnx
import pytest

from conformance.files.graphs import graph_from, graph_table
from conformance.graphs.onnx import expected, generating
from conformance.graphs.onnx.generating.builder import Builder, Rejected
from conformance.graphs.onnx.generating.dynamic import with_free_axes
from conformance.graphs.onnx.generating.finishing import MOST_NODES
from conformance.graphs.onnx.generating.motifs import EVERY_MOTIF
from conformance.graphs.onnx.generating.mutations import near_miss
from conformance.graphs.onnx.generating.notation import Motif
from conformance.graphs.onnx.generating.recipes import RECIPES, op
from conformance.graphs.onnx.rewritten import verdict_on
from conformance.graphs.trials import Wanted

ANY = Wanted(range(9, 22))


@functools.cache
def sample():
    return [generating.generated(0, number, ANY) for number in range(100)]


def builder(seed=0, opset=18):
    return Builder(seed, opset, "", needs_kernels=False)


def test_a_graph_depends_on_its_seed_and_number_alone():
    assert generating.generated(0, 7, ANY).case.digest == sample()[7].case.digest
    assert generating.generated(1, 7, ANY).case.digest != sample()[7].case.digest
    assert len({each.case.digest for each in sample()}) == len(sample())


def test_graphs_are_valid_small_and_have_sharp_finite_answers():
    for each in sample():
        onnx.checker.check_model(each.program, full_check=True)
        assert 2 <= len(each.case.nodes) <= MOST_NODES
        assert not each.truth.is_weak
        assert all(np.isfinite(answer.value).all() for answer in each.truth.answers)


def test_a_saved_graph_has_the_answers_that_it_was_built_with():
    for each in sample()[:30]:
        again = expected(graph_from(graph_table(each.case)))
        assert again.program == each.program
        for new, old in zip(again.truth.answers, each.truth.answers, strict=True):
            np.testing.assert_array_equal(new.value, old.value)


def test_graphs_vary():
    cases = [each.case for each in sample()]

    def readers(case):
        return collections.Counter(name for node in case.nodes for name in node.inputs)

    assert len({node.kind for case in cases for node in case.nodes}) > 50
    assert len({case.opset for case in cases}) > 8
    assert {a.ndim for case in cases for a in case.inputs.values()} >= {0, 1, 2, 3, 4}
    assert sum(bool(case.axes) for case in cases) > 10
    assert sum(case.constant_nodes for case in cases) > 5
    assert sum(any(readers(case)[name] for name in case.outputs) for case in cases) > 10


@pytest.mark.parametrize(
    ("opset", "dtypes"),
    [
        (9, ["float32"]),
        (9, ["bool"]),
        (10, ["uint8"]),
        (13, ["bfloat16"]),
        (18, ["int32", "float16"]),
    ],
)
@pytest.mark.parametrize("generate", [generating.generated, generating.plain_chain])
def test_what_is_wanted_is_honoured(generate, opset, dtypes):
    cases = [generate(0, number, Wanted([opset], dtypes)).case for number in range(4)]
    assert {case.opset for case in cases} == {opset}
    assert {case.dtype for case in cases} <= set(dtypes)


def test_a_setting_is_an_attribute_or_an_input_as_the_opset_has_it():
    def summed(opset):
        g = builder(opset=opset)
        g.node("ReduceSum", g.input(np.ones((2, 3), np.float32)), axes=[-1])
        return str(g.nodes[0])

    assert summed(10) == "t1 = ReduceSum(x0, axes=[1])"
    assert summed(13) == "t2 = ReduceSum(x0, c1)"


@pytest.mark.parametrize(
    ("kind", "x", "settings"),
    [
        ("Log", np.float32([-1, 2]), {}),
        ("Div", np.int64([1, 2]), {1: 0}),
        ("Cast", np.float32([300]), {"to": "uint8"}),
        ("Relu", np.float32([np.nan]), {}),
        ("Reshape", np.float32([1, 2]), {"shape": [-2]}),
        ("Split", np.float32([1]), {"num_outputs": 3, "outputs": 3}),
    ],
)
def test_a_node_without_a_defined_finite_answer_is_rejected(kind, x, settings):
    g = builder()
    with pytest.raises(Rejected):
        g.add(kind, {0: g.input(x), **settings})


def test_a_failed_attempt_leaves_nothing_behind():
    g = builder()
    x = g.input(np.float32([1, 2]))
    with g.attempt():
        g.node("Log", g.node("Mul", x, -1))
    assert (g.nodes, [*g.tensors], [*g.evaluation.values]) == ([], ["x0"], ["x0"])


def test_near_misses_change_a_kind_an_order_a_value_or_a_shape():
    seen = set()
    for seed in range(60):
        g = builder(seed)
        x, zero = g.input(np.float32([1, 2])), g.constant(np.float32(0))
        if found := near_miss(g, "Sub", {0: x, 1: zero}):
            kind, operands = found
            other = operands[int(operands[0] is x)]
            changes = kind != "Sub", operands[0] is not x, other.array.any(), other.rank > 0
            seen |= {at for at, is_changed in enumerate(changes) if is_changed}
    assert seen == {0, 1, 2, 3}


def test_an_axis_that_a_constant_pins_stays_fixed():
    table = {"op": "graph", "nodes": ["y = MatMul(x, w)"], "constants": {"w": [1.0, 2.0]}}
    case = graph_from({**table, "inputs": {"x": [[1.0, 2.0]] * 3}})
    assert {with_free_axes(builder(seed), case).axes["x"] for seed in range(8)} == {("n0", 2)}


def test_a_long_whole_number_may_round_when_cast_to_float64():
    inputs = {"x": {"values": [2**55 + 1], "dtype": "int64"}}
    found = expected(
        graph_from({"op": "graph", "nodes": ["y = Cast(x, to='float64')"], "inputs": inputs})
    )
    assert not verdict_on(found.program, found)[1].divergences


def test_a_motif_is_parsed_and_never_executed():
    g = builder()
    with pytest.raises(SyntaxError, match="cannot hold"):
        Motif("Neg(x.array)").built(g, g.input(np.float32([1])))


@pytest.mark.nightly
@pytest.mark.parametrize("motif", EVERY_MOTIF, ids=lambda motif: str(EVERY_MOTIF.index(motif)))
def test_each_motif_can_be_built(motif):
    assert generating.from_motif(motif, 0, 0, Wanted(range(9, 25))).case.nodes


@pytest.mark.nightly
@pytest.mark.parametrize("kind", RECIPES)
def test_each_recipe_gives_its_node(kind):
    def gives_it(seed):
        g = builder(seed, min(onnx.defs.onnx_opset_version(), 24))
        values = g.arrays.uniform(*g.pick((0.1, 0.9), (1, 9)), g.pick((2, 3), (1, 4, 2, 2)))
        with g.attempt():
            op(g, kind, g.input(values.astype(g.pick("float32", "uint8", "bool"))))
        return [node.kind for node in g.nodes] == [kind]

    assert not onnx.defs.has(kind) or any(map(gives_it, range(100)))
