"""What counts as a pass, as a gap and as a backend's fault, and what does not."""

import json
import re
from collections import defaultdict

import numpy as np
import pytest

import opconform
from conformance.backends.onnx import graph
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.planning import plan
from conformance.planning.items import items_of
from conformance.search.judged import Subject
from conformance.search.search import Search
from tests import helpers
from tests.helpers import case, settings, strict_json


def close_distributions():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(256, 1000))
    logs = [
        z - np.log(np.exp(z).sum(1, keepdims=True))
        for z in (logits + 0.3 * rng.normal(size=logits.shape), logits)
    ]
    return (
        "kl_div",
        np.float32,
        {"input": logs[0], "target": np.exp(logs[1])},
        {"reduction": "batchmean"},
    )


def confident_logits():
    target = np.random.default_rng(0).integers(2, size=100_000).astype(float)
    return "bce_with_logits", np.float32, {"input": 12 * target - 6, "target": target}, {}


def trained_classifier():
    target = np.random.default_rng(0).integers(10, size=64)
    return "cross_entropy", np.float16, {"input": 9.0 * np.eye(10)[target]}, {"target": target}


@pytest.mark.parametrize("example", [close_distributions, confident_logits, trained_classifier])
def test_zero_for_a_small_loss_never_passes_in_silence(example):
    op, dtype, reals, others = example()
    inputs = {name: array.astype(dtype) for name, array in reals.items()} | others
    with pytest.raises((opconform.NotJudged, AssertionError), match=r"0 would pass|not conform"):
        opconform.assert_conforms(op, dtype(0), **inputs)
    with pytest.raises(AssertionError, match="does not conform"):
        opconform.assert_conforms(op, dtype(50), **inputs)


@pytest.mark.parametrize(
    ("target", "log_target"), [([[0, 1]], False), ([["-inf", 0]], True)], ids=["plain", "log"]
)
def test_a_masked_class_adds_nothing_to_kl(target, log_target):
    masked = case("kl_div", attrs={"log_target": log_target}, input=[["-inf", 0]], target=target)
    assert helpers.symptoms(masked, 0.0) == []
    assert helpers.symptoms(masked, np.nan) == ["nan"]


def replayed(command, tmp_path, table, *options):
    (tmp_path / "k.py").write_text(
        "import numpy as np\n"
        "def neg(input): return -input\n"
        "def relu(input): return np.maximum(input, 0)\n"
        "def nms(boxes, scores, **unused): return np.array([1])\n"
    )
    (tmp_path / "case.json").write_text(json.dumps({"dtype": "float32"} | table))
    return command("replay", "case.json", "--backend", "k.py", *options)


def test_replay_prints_the_other_right_answers_with_the_reason(command, tmp_path):
    inputs = {"boxes": [[0, 0, 1, 1]] * 2, "scores": [1, 1]}
    tied = {"op": "nms", "inputs": inputs, "attrs": {"iou_threshold": 0.5}}
    status, printed = replayed(command, tmp_path, tied)
    assert status == 0
    assert "also accepted: [1], since tied scores may come in any order" in printed
    (row,) = json.loads(replayed(command, tmp_path, tied, "--json")[1])
    assert [each["values"] for each in row["accepted"]] == [[[1]]]
    assert (
        "also accepted"
        not in replayed(command, tmp_path, {"op": "neg", "inputs": {"input": [1]}})[1]
    )


@pytest.mark.parametrize("shape", [[300_000], [10_000_000, 0]])
def test_replay_lists_no_more_of_a_large_array_than_it_prints(
    shape, command, tmp_path, monkeypatch
):
    from conformance.files import arrays

    listed, strict = [], arrays._strict
    monkeypatch.setattr(
        arrays, "_strict", lambda array: listed.append(array.shape) or strict(array)
    )
    large = {"op": "relu", "inputs": {"input": {"shape": shape, "values": 1}}}
    status, printed = replayed(command, tmp_path, large)
    assert (status, f"(shape {shape})" in printed) == (0, True)
    assert 0 < max(map(arrays.listed_size, listed)) <= 2048


@pytest.mark.slow
def test_a_result_that_cannot_be_read_is_a_finding(tmp_path):
    (tmp_path / "k.py").write_text(
        "import torch\ndef relu(input): return torch.empty(input.shape, device='meta')"
    )
    done = helpers.opconform("run", "--backend", "k.py", "--dtype", "float32", cwd=tmp_path)
    assert done.returncode == 1
    assert "a result that cannot be read" in done.stdout


@pytest.mark.slow
def test_a_hang_names_a_case_that_hangs(tmp_path):
    (tmp_path / "k.py").write_text(
        "import time\n"
        "def neg(input):\n"
        "    time.sleep(999 if input.ndim == 2 and input.size > 9 else 0)\n"
        "    return -input\n"
    )
    words = ("--backend", "k.py", "--dtype", "float32", "--case-timeout", "2", "--out", "out")
    assert helpers.opconform("run", *words, cwd=tmp_path).returncode == 1
    (found,) = strict_json(tmp_path / "out/results.json")["findings"]
    for shown in (found["smallest"], found["worst"]):
        input = helpers.case_from(shown["case"]).inputs["input"]
        assert (found["symptom"], input.ndim, input.size > 9) == ("timeout", 2, True)


def test_a_form_that_is_not_written_makes_no_cell():
    chosen = settings(op="lamb_update,neg", backend="tvm-te,ort-graph")
    planned = {
        (job.variant.op.name, t.backend.name) for job in plan.jobs(chosen) for t in job.targets
    }
    unwritten = {(op, name) for op, names in chosen.not_written.items() for name in names}
    assert unwritten
    assert not planned & unwritten
    assert len(planned | unwritten) == 4


@pytest.mark.parametrize("profile", ["quick", "default"])
def test_every_cell_gets_the_default_form(profile):
    cells, plain = set(), set()
    for job in plan.jobs(settings(op="roi_align", profile=profile)):
        here = {(job.variant.dtype, target) for target in job.targets}
        cells |= here
        first = {
            name: values[0] for name, values in CATALOGUE.ops["roi_align"].spaces[0].attrs.items()
        }
        plain |= here if first.items() <= job.variant.attrs.items() else set()
    assert cells == plain


def test_a_fault_in_our_graph_builder_is_an_error_and_no_finding(monkeypatch):
    monkeypatch.setattr(graph, "element_type", lambda dtype: int("not a number"))

    class InThisProcess:
        build_seconds, release = 0.0, list

        def build(self, program):
            return graph.export(program.blueprint())

    target = REGISTRY.backends["ort-graph"].at(18)
    found = Search(InThisProcess(), Ledger()).run(case("neg", input=[1]).variant(), [target], [])
    assert ([cell.status for cell in found.cells], found.findings) == (["error"], ())
    assert found.exit_status == 3


def unexplained(pool, given, backend):
    target = REGISTRY.backends[backend].at(18)
    (found,) = Search(pool, Ledger(), 0).run(given.variant(), [target], [given]).new
    return found


@pytest.mark.parametrize("backend", ["ort-dynamo", "tvm-dynamo"])
def test_an_invalid_model_is_the_exporters_bug(backend, pool, ledger):
    indices = {"values": [0], "dtype": "int32"}
    offsets, closed = indices | {"values": [0, 1]}, {"include_last_offset": True}
    bags = case("embedding_bag", attrs=closed, weight=[[1]], indices=indices, offsets=offsets)
    found = unexplained(pool, bags, backend)
    assert (found.symptom, found.at_fault.component) == ("invalid", "the dynamo exporter")
    program = Program(bags.variant(), REGISTRY.backends[backend].at(18))
    assert Subject.of(program, pool, ledger).judged(Truth.of(bags)).status == "known"


def test_with_no_second_runtime_one_node_settles_the_blame(pool):
    hidden = case("cross_entropy", "float64", input=[[0, "nan"]], target=[0])
    found = unexplained(pool, hidden, "ort-graph")
    assert found.blame == "onnxruntime, since a lone LogSoftmax node shows it"


@pytest.mark.slow
def test_an_inaccurate_kernel_is_found_replayed_reproduced_and_accepted(tmp_path):
    (tmp_path / "k.py").write_text(
        "import numpy as np\n"
        "def global_avg_pool(input):\n"
        "    mean = input.mean((-2, -1), np.float64, keepdims=True)\n"
        "    return (mean * (1 + 1e-8 * input.shape[-1] * input.shape[-2])).astype(input.dtype)\n"
    )
    words = ("run", "--backend", "k.py", "--dtype", "float32")
    red = helpers.opconform(*words, cwd=tmp_path).stdout
    findings = strict_json(tmp_path / "conformance-report/results.json")["findings"]
    (found,) = (finding for finding in findings if finding["symptom"] == "inaccurate")
    file = f"conformance-report/{found['smallest']['file']}"
    replay = helpers.opconform("replay", file, "--backend", "k.py", cwd=tmp_path)
    assert (replay.returncode, "honest rounding" in replay.stdout) == (1, True)
    assert "\nCONFIRMED" in helpers.opconform("repro", found["id"], cwd=tmp_path).stdout
    draft = re.search("what is new: (.*)", red)[1]
    assert helpers.opconform(*words, "--ledger", draft, cwd=tmp_path).returncode == 0


def test_where_the_default_form_is_a_gap_a_cell_gets_another(ledger):
    jobs = items_of(settings(op="l1_loss_grad", backend="ort-torchscript"), ledger)
    cells = defaultdict(set)
    for job in (job for job in jobs if isinstance(job, plan.Job)):
        for target in job.targets:
            cells[job.variant.dtype, target.opset].add(job.variant.attrs["tie"])
    assert len(cells) >= 12
    assert all(ties == {"zero", "positive"} for ties in cells.values())


@pytest.mark.slow
def test_a_run_that_met_only_known_invalid_models_checked_nothing(tmp_path):
    words = ("--op", "neg", "--backend", "ort-torchscript", "--opset", "9", "--dtype", "bfloat16")
    done = helpers.opconform("run", *words, cwd=tmp_path)
    (cell,) = strict_json(tmp_path / "conformance-report/results.json")["cells"]
    assert (cell["status"], done.returncode) == ("known", 2)
    assert helpers.opconform("run", *words, "--no-ledger", cwd=tmp_path).returncode == 1
