"""`--provider`, `--device` and `--precision`, and the tuned builds of TVM."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from onnx import helper, numpy_helper

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.layouts import LAYOUTS, laid_out
from conformance.core.outcome import Declined
from conformance.ledger.matching import Ledger
from conformance.planning import items
from conformance.planning.placing import changed
from conformance.planning.witnesses import witness_target
from conformance.search.search import Search
from reports.format.setup import Setup
from tests.helpers import case, opconform, settings, strict_json
from tests.stored import cell, stored

CUDA = "CUDAExecutionProvider"
GEMM = "ORT_CUDA_GEMM_OPTIONS"
POISONED = """
state = "first"

def neg(input):
    global state
    print(state, file=open("calls", "a"), flush=True)
    state = "poisoned" if state == "poisoned" or input.size > 8 else "sound"
    if state == "poisoned":
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return -input
"""
OVERRUN = """
import ctypes

def neg(input):
    ctypes.memset(input.ctypes.data + input.nbytes, 0, 4)
    return -input
"""
CUT_TO_TF32 = """
import numpy as np

def cut(x):
    return (np.array(x).view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)

def matmul(input, other):
    if input.dtype != np.float32:
        raise NotImplementedError
    return np.asarray(cut(input) @ cut(other))
"""
RUNTIME_IN_TF32 = """
import onnx
from onnx.reference import ReferenceEvaluator, op_run

class MatMul(op_run.OpRun):
    def _run(self, a, b):
        return (matmul(a, b),)

def load_onnx(model):
    evaluator = ReferenceEvaluator(onnx.load_from_string(model), new_ops=[MatMul])
    return lambda feed: evaluator.run(None, feed)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--provider Abacus", "no provider 'Abacus' here. Present: "),
        ("--device abacus:1", "no device 'abacus:1' here. Present: cpu"),
        ("--provider cpu:fast", "NAME:key=value"),
        ("--provider cpu --backend torch", "applies to onnxruntime"),
        ("--device cpu --backend ort", "applies to torch or inductor"),
        ("--precision fp8", "Choose from tf32"),
    ],
)
def test_a_wrong_place_is_refused(arguments, said, command):
    status, printed = command("run", *arguments.split())
    assert (status, said in printed, printed.count("\n")) == (2, True, 1), printed


@pytest.mark.slow
def test_a_provider_that_takes_no_node_passes_nothing_and_is_told(tmp_path):
    chosen = ("--op=exp", "--backend=ort-graph,torch", "--dtype=float32", "--profile=quick")
    done = opconform("run", *chosen, "--provider=azure", cwd=tmp_path)
    results = strict_json(tmp_path / "conformance-report/results.json")
    found = {c["backend"]: (c["status"], c["on_cpu"]) for c in results["cells"]}
    assert found == {"ort-graph": ("unsupported", ["Exp"]), "torch": ("pass", [])}
    assert list(results["run"]["setups"]) == ["ort-graph"]
    for text in (done.stdout, (tmp_path / "conformance-report/index.html").read_text()):
        assert "left these nodes to CPUExecutionProvider: Exp." in text


def test_a_provider_that_takes_some_nodes_is_judged():
    from conformance.backends.onnx import ort

    def part(provider, kind):
        return SimpleNamespace(ep_name=provider, get_nodes=lambda: [SimpleNamespace(op_type=kind)])

    parts = [part(CUDA, "Conv"), part("CPUExecutionProvider", "Shape")]
    session = SimpleNamespace(get_provider_graph_assignment_info=lambda: parts)
    runner = ort._placed(lambda arrays: ["its answer"], session, CUDA)
    assert (runner({}), runner.traits.on_cpu) == (["its answer"], ("Shape",))


@pytest.mark.parametrize(
    ("provider", "precision", "options", "environment"),
    [
        (CUDA, "", {"use_tf32": "0", "cudnn_conv_algo_search": "DEFAULT"}, {GEMM: "2"}),
        (
            CUDA,
            "tf32,split-k,float16-accumulation,fast-convolution",
            {"use_tf32": "1"},
            {GEMM: "1"},
        ),
        ("TensorrtExecutionProvider", "", {}, {"NVIDIA_TF32_OVERRIDE": "0"}),
        ("TensorrtExecutionProvider", "tf32", {}, {}),
        ("CPUExecutionProvider", "tf32", {}, {}),
    ],
)
def test_a_provider_takes_only_the_declared_shortcuts(
    provider, precision, options, environment, monkeypatch
):
    from conformance.backends.onnx import ort

    steps = []
    monkeypatch.setattr(ort, "os", SimpleNamespace(environ={}))
    monkeypatch.setattr(ort.onnxruntime, "preload_dlls", lambda: steps.append("libraries"))
    monkeypatch.setattr(
        ort.onnxruntime,
        "InferenceSession",
        lambda model, _, providers, **named: steps.append((providers, dict(ort.os.environ))),
    )
    ort._load_cuda.cache_clear()
    ort._session(b"", Setup(provider=provider, precision=precision))
    assert steps == ["libraries"] * ("CPU" not in provider) + [([(provider, options)], environment)]


@pytest.fixture
def on_a_device(monkeypatch):
    """Runs a function as on a device. The CPU stands in for it, and keeps its own switches."""
    import torch

    from conformance.backends.torch import devices, eager

    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    switches = [
        (matmul, f"allow_{dtype}_reduced_precision_reduction") for dtype in ("fp16", "bf16")
    ]
    switches += [(matmul, "allow_fp16_accumulation"), (cudnn, "enabled"), (cudnn, "allow_tf32")]
    before = [getattr(*switch) for switch in switches]
    monkeypatch.setattr(devices, "on_device", lambda tensor, device: tensor.clone())

    def run(function, device="cuda", precision=""):
        return eager.runner(function, Setup(device=device, precision=precision))({"x": np.ones(2)})

    yield run
    for switch, value in zip(switches, before, strict=True):
        setattr(*switch, value)


@pytest.mark.slow
@pytest.mark.parametrize("declared", ["", "split-k", "float16-accumulation", "fast-convolution"])
def test_so_does_pytorch(declared, on_a_device):
    import torch

    matmul = torch.backends.cuda.matmul
    on_a_device(lambda x: x, precision=declared)
    found = {
        "split-k": matmul.allow_fp16_reduced_precision_reduction,
        "float16-accumulation": matmul.allow_fp16_accumulation,
        "fast-convolution": torch.backends.cudnn.enabled,
        "tf32": torch.backends.cudnn.allow_tf32,
    }
    assert ",".join(name for name, is_on in found.items() if is_on) == declared
    assert matmul.allow_bf16_reduced_precision_reduction == found["split-k"]


@pytest.mark.slow
def test_what_a_device_lacks_is_unsupported(on_a_device):
    import torch

    def without_float64(x):
        raise TypeError(
            "Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64."
        )

    with pytest.raises(Declined, match="on mps: doesn't support float64"):
        on_a_device(without_float64, "mps")
    assert not torch._C._dispatch_has_kernel_for_dispatch_key("quantized::sigmoid", "QuantizedCUDA")
    with pytest.raises(Declined, match="Could not run 'quantized::sigmoid'"):
        on_a_device(lambda x: torch.ops.quantized.sigmoid(x, 0.1, 0))
    with pytest.raises(RuntimeError, match="size"):
        on_a_device(lambda x: x + torch.ones(3))


@pytest.mark.slow
def test_a_cuda_error_costs_one_case_and_its_worker(command, tmp_path):
    (tmp_path / "poisoned.py").write_text(POISONED)
    command("run", "--backend=poisoned.py", "--dtype=float32", "--profile=quick")
    (finding,) = strict_json("conformance-report/results.json")["findings"]
    assert finding["symptom"] == "exception"
    assert (tmp_path / "calls").read_text().split().count("first") > 1
    assert "poisoned" not in (tmp_path / "calls").read_text()


@pytest.mark.nightly
def test_a_module_that_writes_outside_an_input_is_found_and_reproduced(command, tmp_path):
    (tmp_path / "overrun.py").write_text(OVERRUN)
    (tmp_path / "neg.json").write_text(
        '{"op": "neg", "dtype": "float32", "inputs": {"input": [1]}}'
    )
    status, printed = command("replay", "neg.json", "--backend=overrun.py")
    assert (status, "outside input: 1 element past its end" in " ".join(printed.split())) == (
        1,
        True,
    )
    command("repro", "neg.json", "--backend=overrun.py", "--out=bug")
    (script,) = tmp_path.glob("bug/**/*.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, "DIVERGES: it wrote outside" in done.stdout) == (1, True), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tensor_keeps_its_layout_on_the_way_to_a_device(layout):
    from conformance.backends.torch import devices, eager

    given = eager.to_tensor(laid_out(np.tile(np.arange(12.0).reshape(3, 4), (2, 1, 1)), layout))
    copy = devices.on_device(given, "cpu")
    assert (copy.stride(), copy.tolist()) == (given.stride(), given.tolist())
    assert copy.data_ptr() != given.data_ptr()


@pytest.mark.slow
def test_a_declared_precision_widens_the_bounds_of_products_and_no_others(command, tmp_path):
    (tmp_path / "cutting.py").write_text(
        CUT_TO_TF32 + "\ndef neg(input):\n    return -cut(input)\n"
    )
    chosen = ("run", "--backend=cutting.py", "--dtype=float32", "--profile=quick")

    def failing(*more):
        opconform(*chosen, *more, cwd=tmp_path)
        findings = strict_json(tmp_path / "conformance-report/results.json")["findings"]
        return {(f["op"], *f["options"]) for f in findings}

    assert failing() == {("matmul",), ("neg",)}
    assert failing("--precision=tf32") == {("neg", "--precision=tf32")}
    (draft,) = (f for f in tmp_path.glob("*/drafts/*") if 'precision = "tf32"' in f.read_text())
    given = {"op": "neg", "dtype": "float32", "inputs": {"input": [1.0003]}}
    (tmp_path / "neg.json").write_text(json.dumps(given))
    replay = ("replay", "neg.json", "--backend=cutting.py", f"--ledger={draft}")
    assert [command(*replay, *more)[0] for more in ([], ["--precision=tf32"])] == [1, 0]


@pytest.mark.slow
def test_a_model_check_follows_the_declared_precision(command, tmp_path):
    (tmp_path / "cutting.py").write_text(CUT_TO_TF32 + RUNTIME_IN_TF32)
    weight = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    x, y = (helper.make_tensor_value_info(name, 1, [8, 64]) for name in "xy")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"], "product")]
    graph = helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(weight, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    def deviating(*more):
        command("check", "model.onnx", *more)
        (found,) = strict_json("conformance-report/results.json")["check"]["configurations"]
        assert found["layers"]["judged"] == 1
        return [each["nodes"] for each in found["wrong_layers"] + found["noted_layers"]]

    assert deviating("--backend=cutting.py") == [["product"]]
    assert deviating("--backend=cutting.py", "--precision=tf32") == []
    assert deviating("--backend=openvino") == []


def entries_on(ledger, backend, partly_on_cpu=False, **setup):
    target = changed(REGISTRY.backends[backend], setup=Setup(**setup)).at(18)
    variant = case("bce_with_logits", input=[1], target=[1]).variant()
    return {entry.id for entry in ledger.scoped(Program(variant, target), partly_on_cpu).entries}


def test_an_entry_of_a_kernel_stays_on_the_cpu_and_one_of_an_exporter_goes_along(ledger):
    kernel, exporter = "ort-small-sigmoid-spoils-bce", "dynamo-logsigmoid-is-log-of-sigmoid"
    assert {kernel, exporter} <= entries_on(ledger, "ort-dynamo", precision="tf32")
    assert {kernel, exporter} & entries_on(ledger, "ort-dynamo", provider=CUDA) == {exporter}
    assert kernel in entries_on(ledger, "ort-dynamo", partly_on_cpu=True, provider=CUDA)


@pytest.mark.parametrize(
    ("op", "entry", "goes_along"),
    [
        ("kl_div", "torch-batchmean-overflows-float16", True),
        ("nll_loss", "torch-nll-loss-sums-in-16-bits", False),
    ],
)
def test_an_entry_of_a_formula_holds_on_every_device(op, entry, goes_along, ledger):
    (found,) = (each for each in ledger.entries if each.id == entry)
    targets = [
        changed(REGISTRY.backends["torch"], setup=Setup(device=d)).at() for d in ("cpu", "cuda:1")
    ]
    assert [found.covers(op, "float16", target) for target in targets] == [True, goes_along]


@pytest.mark.parametrize(
    ("scope", "backend", "inside", "outside"),
    [
        ({"providers": ("cuda",)}, "ort-dynamo", {"provider": CUDA, "options": (("a", "1"),)}, {}),
        (
            {"providers": (f"{CUDA}:a=1",)},
            "ort-dynamo",
            {"provider": CUDA, "options": (("a", "1"),)},
            {"provider": CUDA},
        ),
        ({"devices": ("cuda",)}, "torch", {"device": "cuda:1"}, {"device": "mps"}),
        ({"precision": "tf32"}, "torch", {"precision": "tf32"}, {}),
    ],
)
def test_an_entry_holds_only_where_it_says(scope, backend, inside, outside, ledger):
    model = next(e for e in ledger.entries if e.id == "ort-small-sigmoid-spoils-bce")
    own = Ledger((msgspec.structs.replace(model, backends=("*",), also=(), **scope),))
    assert [len(entries_on(own, backend, **setup)) for setup in (inside, outside)] == [1, 0]


def test_a_witness_is_not_run_under_wider_bounds(ledger):
    entry = next(e for e in ledger.entries if e.id == "ort-small-sigmoid-spoils-bce")
    assert witness_target(entry, settings())
    assert not witness_target(entry, settings(precision="tf32"))


def test_diff_and_report_keep_two_providers_apart(command, tmp_path):
    on_cuda = {"setups": {"ort-dynamo": {"provider": CUDA}}}
    for name, status, run in (("cpu", "pass", {}), ("gpu", "fail", on_cuda)):
        cells = (cell(status, backend="ort-dynamo"), cell("pass", backend="torch"))
        stored(tmp_path / f"{name}.json", *cells, run=run)
    status, printed = command("diff", "cpu.json", "gpu.json")
    assert (status, "REGRESSION: 1 new" in printed) == (1, True)
    assert f"the CPU at full precision, and the new one provider {CUDA}" in printed
    assert command("report", "gpu.json", "cpu.json")[0] == 1  # The later does not replace it.
    assert len(strict_json("conformance-report/results.json")["others"]) == 1


def test_the_default_profile_tunes_a_program_for_each_op_and_tvm_backend(ledger):
    def tuned(**options):
        jobs = items.jobs_of(settings(op="exp,softmax", **options), ledger)
        return [
            (job.variant.op.name, t.backend.name, job.id)
            for job in jobs
            for t in job.targets
            if t.tuned
        ]

    counts = Counter(each[:2] for each in tuned())
    assert (len(counts), set(counts.values())) == (10, {1})
    assert tuned() == tuned() != tuned(seed="1")


def test_a_tuned_program_is_another_build_and_is_counted(pool, ledger):
    given, target = case("exp", input=[1, 2]), REGISTRY.backends["tvm-te"].at()
    runs = (
        Search(pool, ledger).run(given.variant(), [t], [given])
        for t in (target, replace(target, tuned=True))
    )
    assert [(run.cells[0].status, run.cells[0].tuned) for run in runs] == [("pass", 0), ("pass", 1)]
