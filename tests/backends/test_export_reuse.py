"""What the dynamo exporter reuses between exports changes no graph."""

import os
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


_PRINT_GRAPHS = """
from tests.backends.test_export_reuse import OPS, graph_of
print(*(graph_of(op, 18) for op in OPS))
"""
_WITHOUT_REUSE = """
from conformance.backends.torch import table_reuse
table_reuse.reuse_composite_ops = lambda: None
"""


def test_kept_kernels_give_the_graphs_of_an_untouched_pytorch():
    """The shortcuts cannot be taken back, and the exporter iterates over sets."""
    fixed = os.environ | {"PYTHONHASHSEED": "0"}
    kept, untouched = (
        subprocess.check_output([sys.executable, "-c", start + _PRINT_GRAPHS], cwd=ROOT, env=fixed)
        for start in ("", _WITHOUT_REUSE)
    )
    assert kept.count(b"main_graph") >= len(OPS)
    assert kept == untouched
