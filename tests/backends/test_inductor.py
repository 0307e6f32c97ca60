"""`torch.compile` as a backend: it is the compiled code that is judged, and never eager's."""

from dataclasses import replace

import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.ledger.matching import Ledger
from conformance.planning.placing import changed
from conformance.search.judged import Subject
from conformance.search.search import Search
from conformance.workers.pool import Pool
from tests.helpers import case, opconform, settings, strict_json

INDUCTOR = REGISTRY.backends["inductor"]
RELU = case("relu", input=[[-1, 2, 3], [4, -5, 6]])


def subject(pool, snippet="", backend=INDUCTOR):
    return Subject.of(
        Program(replace(RELU.variant(), snippet=snippet), backend.at()), pool, Ledger()
    )


def test_it_is_in_a_run_only_when_named():
    assert not [b.name for b in settings().backends if b.name.startswith(("inductor", "openvino"))]
    assert [b.name for b in settings(backend="inductor").backends] == ["inductor"]


def test_a_named_number_of_cases_may_each_have_a_graph():
    graphs = [settings(backend="inductor", **more) for more in ({}, {"examples": "40"})]
    assert [each.backends[0].runtime.graphs for each in graphs] == [3, 41]


@pytest.mark.slow
@pytest.mark.rotates
def test_a_few_ops_conform_with_dynamic_and_static_shapes(tmp_path):
    chosen = ("--op=exp,relu_grad", "--backend=inductor", "--dtype=float32", "--profile=quick")
    done = opconform("run", *chosen, "--junitxml=jobs.xml", "-n", "1", cwd=tmp_path)
    cells = strict_json(tmp_path / "conformance-report/results.json")["cells"]
    assert done.returncode == 0, done.stdout
    assert [(cell["op"], cell["cases"] > 20) for cell in cells] == [
        ("exp", True),
        ("relu_grad", True),
    ]
    assert all(name in (tmp_path / "jobs.xml").read_text() for name in ("input(3", "input(d"))


def test_an_input_past_the_limit_of_graphs_is_not_a_pass(pool):
    limited = subject(pool, backend=changed(INDUCTOR, graphs=1))
    assert limited.judged(RELU).status == "pass"
    other = limited.judged(case("relu", input=[[1, 2, 3]]))
    assert (other.status, "past the limit of 1" in other.gap.message) == ("unsupported", True)


def test_a_graph_break_is_a_failure(pool):
    snippet = (
        "import torch\ndef relu(input):\n    torch._dynamo.graph_break()\n    return input.relu()"
    )
    judged = subject(pool, snippet).judged(RELU)
    assert (judged.status, judged.stage) == ("fail", "compile")


@pytest.mark.slow
@pytest.mark.rotates
def test_a_fault_in_the_generated_code_is_found_and_blamed_on_the_compiler():
    snippet = (
        "import torch._inductor.config\n"
        "torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = 'accuracy'\n"
        "def relu(input):\n    return input.relu()"
    )
    variant = replace(RELU.variant(), snippet=snippet)
    with Pool() as own:
        found = Search(own, Ledger(), shrink_seconds=0).run(variant, [INDUCTOR.at()], [RELU])
    assert [(f.symptom, f.blame) for f in found.new] == [
        ("value", "torch.compile, since eager is right")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [("CXX", "no-such-compiler", "C++ compiler"), ("TORCH_COMPILE_DISABLE", "1", "switched off")],
)
@pytest.mark.rotates
def test_a_compiler_that_does_not_work_is_one_message(variable, value, said, tmp_path):
    done = opconform(
        "run", "--op=neg", "--backend=inductor", "-n", "1", cwd=tmp_path, env={variable: value}
    )
    told = [line for line in done.stderr.splitlines() if not line.startswith("[")]
    assert (done.returncode, done.stdout, len(told)) == (2, "", 1)
    assert said in told[0]


def test_a_module_may_not_have_its_name(command, tmp_path):
    (tmp_path / "inductor.py").write_text("def neg(input):\n    return -input\n")
    status, output = command("run", "--backend", "inductor.py")
    assert (status, "rename the file" in output) == (2, True)
