"""What the dynamo exporter reuses between exports changes no graph, and is left out where it matters."""

import os
import subprocess
import sys

import pytest

from conformance.backends import keys
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import ROOT, case, settings

pytestmark = pytest.mark.slow

# Those whose translation depends on the opset, one with a subgraph, a gradient and a library's op.
OPS = ["gelu", "group_norm", "rms_norm", "scaled_dot_product_attention"]
OPS += ["embedding_bag", "kl_div_grad", "roi_align"]


def graph_of(op, opset, shortcuts=True):
    """As text, without the stack traces, which count the modules that PyTorch has made so far."""
    import onnx_ir
    from onnx import load_from_string

    from conformance.backends.torch import dynamo

    variant = plan.variants(CATALOGUE.ops[op], settings(op=op))[0]
    blueprint = Program(variant, REGISTRY.backends["ort-dynamo"].at(opset)).blueprint(shortcuts)
    model = onnx_ir.from_proto(load_from_string(dynamo.export(blueprint)))
    for node in model.graph.all_nodes():
        node.metadata_props.clear()
    return onnx_ir.to_proto(model)


@pytest.mark.rotates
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
print(*(graph_of(op, 18, {}) for op in OPS))
"""
# For a worker: the names in PyTorch's exporters that hold something else than at first.
_PATCHED = """
from torch._export import utils
from torch.export import exported_program
from torch.onnx._internal.exporter import _core, _registration

def held():
    homes = (utils, exported_program, _core, _registration.ONNXRegistry)
    return {name: value for home in homes for name, value in vars(home).items() if callable(value)}

FIRST = held()

def names():
    return [name for name, value in held().items() if value is not FIRST.get(name, value)]
"""


@pytest.mark.rotates
def test_shortcuts_give_the_graphs_of_an_untouched_pytorch():
    """They cannot be taken back, and the exporter iterates over sets."""
    fixed = os.environ | {"PYTHONHASHSEED": "0"}
    kept, untouched = (
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=fixed)
        for code in map(_PRINT_GRAPHS.format, (True, False))
    )
    assert kept.count(b"main_graph") >= len(OPS)
    assert kept == untouched


@pytest.mark.parametrize("profile", ["default", "nightly"])
@pytest.mark.rotates
def test_the_nightly_profile_leaves_the_exporters_alone(profile, tmp_path, monkeypatch):
    (tmp_path / "patched.py").write_text(_PATCHED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with settings(profile=profile, backend="torch", no_cache=True).pool(Ledger()) as pool:
        assert not pool.call("torch", "patched:names")
        for backend in ("ort-dynamo", "tvm-export"):
            pool.build(Program(case("neg", input=[1]).variant(), REGISTRY.backends[backend].at()))
        assert bool(pool.call("torch", "patched:names")) == (profile == "default")


@pytest.mark.parametrize(
    ("backend", "count"), [("ort-dynamo", 2), ("tvm-export", 2), ("ort-graph", 1)]
)
def test_what_was_exported_with_shortcuts_is_cached_apart(backend, count):
    program = Program(case("neg", input=[1]).variant(), REGISTRY.backends[backend].at())
    blueprints, chosen = map(program.blueprint, (True, False)), program.target.backend
    found = [(keys.model_key(b, chosen.source), keys.program_key(b, chosen)) for b in blueprints]
    assert [len(set(each)) for each in zip(*found, strict=True)] == [count, count]
