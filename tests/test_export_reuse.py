"""What the dynamo exporter reuses between exports changes no graph."""

import pickle
import subprocess
import sys

import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import ROOT, settings

pytestmark = pytest.mark.slow

# Those whose translation depends on the opset, one with a subgraph, a gradient and a library's op.
OPS = ["gelu", "group_norm", "rms_norm", "scaled_dot_product_attention"]
OPS += ["embedding_bag", "kl_div_grad", "roi_align"]


def graph_of(op, opset):
    """As text, without the stack traces, which count the modules that PyTorch has made so far."""
    import onnx_ir
    from onnx import load_from_string

    from conformance.backends.torch import dynamo

    variant = plan.variants(CATALOGUE.ops[op], settings(op=op))[0]
    blueprint = Program(variant, REGISTRY.backends["ort-dynamo"].at(opset)).blueprint()
    model = onnx_ir.from_proto(load_from_string(dynamo.export(blueprint)))
    for node in model.graph.all_nodes():
        node.metadata_props.clear()
    return onnx_ir.to_proto(model)


@pytest.mark.parametrize("op", OPS)
def test_a_later_opset_gets_the_graph_of_a_fresh_export(op, monkeypatch):
    from conformance.backends.torch import program_reuse, tracing

    traced, real = [], tracing.traceable
    monkeypatch.setattr(tracing, "traceable", lambda each: traced.append(each.opset) or real(each))
    *_, reused = (graph_of(op, opset) for opset in (18, 21, 23))
    assert traced == ([18, 23] if op == "rms_norm" else [18])
    program_reuse._last.clear()
    assert graph_of(op, 23) == reused


_WITHOUT_REUSE = """
import pickle, sys
from conformance.backends.torch import table_reuse
from tests.test_export_reuse import OPS, graph_of
table_reuse.reuse_composite_ops = lambda: None
pickle.dump([graph_of(op, 18) for op in OPS], open(sys.argv[1], "wb"))
"""


def test_kept_kernels_give_the_graphs_of_an_untouched_pytorch(tmp_path):
    """The shortcuts cannot be taken back, so the other side is a process of its own."""
    subprocess.run(
        [sys.executable, "-c", _WITHOUT_REUSE, tmp_path / "graphs"], cwd=ROOT, check=True
    )
    assert [graph_of(op, 18) for op in OPS] == pickle.loads((tmp_path / "graphs").read_bytes())
