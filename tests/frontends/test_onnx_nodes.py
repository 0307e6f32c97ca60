"""Each op's reading of its ONNX nodes: against ONNX's own node cases, and against the op's reference."""

import numpy as np
import onnx
import pytest

from conformance.backends.onnx import graph
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import StageError
from conformance.core.dtypes import FLOATS, rounded, widened
from conformance.core.opsets import HOME_OPSET
from conformance.core.outcome import Outcome
from conformance.core.values import ordinary
from conformance.frontends.onnx.evaluation import constants
from conformance.inputs.build import example_case
from conformance.judging.judge import Truth, judge
from conformance.model.graph.subgraph import case_of
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import RELEASED_OPS, settings
from tests.ops.test_onnx_cases import node_cases

pytestmark = pytest.mark.slow

# Some cases are typed in with a few decimals, so they cannot meet a float32 bound.
TYPED_IN = {"AveragePool": 1e-4, "GridSample": 1e-4, "RoiAlign": 1e-4}
# Its stored answer is another in each window that ceil_mode lets pass the end. onnxruntime gives ours.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


def array_of(value):
    return (
        onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
    )


def verdict_on(theirs):
    """Conforms, differs, or why it goes beyond our op."""
    model, ((inputs, outputs),) = theirs.model, theirs.data_sets
    given = dict(zip((each.name for each in model.graph.input), map(array_of, inputs), strict=True))
    names = [each.name for each in model.graph.output]
    try:
        truth = Truth.of(case_of(model.graph.node, model.opset_import[0].version, given, names))
    except ValueError as error:
        return str(error)
    verdict = judge(truth, Outcome(tuple(ordinary(array_of(each)) for each in outputs)))
    rounded_off = TYPED_IN.get(model.graph.node[0].op_type)
    close = rounded_off and verdict.measured and verdict.measured[0].error.max() < rounded_off
    return "differs" if verdict.divergences and not close else "conforms"


@pytest.mark.parametrize("kind", [kind for op in CATALOGUE.ops.values() for kind in op.nodes])
def test_onnx_cases_conform_or_go_beyond_the_op(kind):
    found = {
        case.name: verdict_on(case)
        for case in node_cases()
        if case.model.graph.node[0].op_type == kind
        and array_of(case.data_sets[0][0][0]).dtype.name in FLOATS
    }
    if not found:
        pytest.skip("the installed onnx has no case of this node on reals")
    verdicts = list(found.values())
    print(f"{kind}: {verdicts.count('conforms')} of {len(found)} conform; {set(verdicts)}")
    assert "conforms" in verdicts
    assert {name for name in found if found[name] == "differs"} <= DISPUTED


@pytest.mark.parametrize("name", ["test_gemm_high_rank_transpose", "test_scatter_elements_mean"])
def test_what_opset_29_adds_is_read_and_not_refused(name):
    assert [verdict_on(case) for case in node_cases() if case.name == name] == ["conforms"]


GRAPHS = [
    name for name, op in CATALOGUE.ops.items() if "graph" in op.forms and name not in RELEASED_OPS
]


@pytest.mark.parametrize("op", GRAPHS)
@pytest.mark.rotates
def test_its_graph_is_read_as_the_op_at_every_opset(op):
    """For a pattern, whose reference is written apart from its graph, this is the proof."""
    read, spec = 0, CATALOGUE.ops[op]
    # A node of another domain is the same at every opset.
    opsets = range(9, onnx.defs.onnx_opset_version() + 1) if spec.opsets else [HOME_OPSET]
    for variant in plan.variants(spec, settings(op=op, backend="ort-graph", dtype=spec.dtypes[0])):
        case = example_case(variant)
        answers = case.answers()
        best = tuple(
            rounded(a.value, "float32") if a.value.dtype.kind == "f" else a.value for a in answers
        )
        for opset in opsets:
            try:
                model = graph.export(
                    Program(variant, REGISTRY.backends["ort-graph"].at(opset)).blueprint()
                )
            except StageError as error:
                assert error.stage == "form"  # noqa: PT017
                continue
            body = onnx.load_from_string(model).graph
            nodes = case_of(
                body.node,
                opset,
                {**constants(body), **case.inputs},
                [each.name for each in body.output],
            )
            truth = Truth.of(nodes)
            assert judge(truth, Outcome(best)).divergences == (), (variant.id, opset)
            for ours, answer, theirs in zip(best, answers, truth.answers, strict=True):
                doubt = getattr(answer, "bound", 0)  # A nearest pixel may be either of two.
                slack = 1e-5 + 2 * np.nan_to_num(doubt)
                close = np.isclose(widened(ours), theirs.value, 0, slack, equal_nan=True)
                assert close.all(), (variant.id, opset)
            read += 1
    assert read or not onnx.defs.has(next(iter(CATALOGUE.ops[op].nodes)))
