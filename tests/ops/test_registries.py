"""One record makes an op, and one a backend. Everything else follows from them."""

import itertools
import json
from dataclasses import replace

import pytest

from conformance.backends import keys, source_files
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.op import Op
from conformance.core.variant import Variant
from conformance.files.cases import case_from, case_table
from conformance.files.results import read_results
from conformance.inputs.strategies import stream
from conformance.ops import CATALOGUE
from conformance.planning import covering
from conformance.repro.text import templates
from conformance.search.search import Search
from reports.format.blame import Blame
from tests.helpers import ROOT, opconform
from tests.toys.__main__ import TOY, WITH_THE_OP
from tests.toys.op import OP

pytestmark = pytest.mark.slow

VARIANT = Variant.of(OP, "float32", {}, OP.spaces[0].shapes[0], {"count": "int32"})


def toys(*arguments, cwd):
    return opconform(*arguments, cwd=cwd, env={"PYTHONPATH": str(ROOT)}, module="tests.toys")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    selection = ("--op=masked_times", "--dtype=float32", "--opset=18", "--examples=24", "-n2")
    done = toys(
        "run", "--backend=torch,ort-graph,ort-torchscript,tvm-te,toy", *selection, cwd=folder
    )
    assert done.returncode == 1, done.stdout + done.stderr
    return folder


def test_the_toys_get_verdicts_and_blame(folder):
    results = read_results(folder / "conformance-report")
    cells = {cell.backend: cell for cell in results.cells}
    assert {name: cell.status for name, cell in cells.items()} == {
        **dict.fromkeys(("torch", "ort-graph", "ort-torchscript"), "pass"),
        "toy-graph": "fail",
    }
    assert [*results.run.not_written.values()] == [("tvm-te",)]
    finding = next(each for each in results.new if each.symptom == "value")
    assert finding.at_fault == Blame("the toy runtime", "runs elsewhere", ("onnxruntime",))
    assert finding.blame == "the toy runtime, since onnxruntime runs the same graph correctly"
    assert finding.smallest.case["inputs"]["mask"] == [[True]]


def test_a_toy_finding_replays_and_has_a_script(folder):
    finding = read_results(folder / "conformance-report").new[0]
    case = f"conformance-report/{finding.smallest.file}"
    rows = json.loads(toys("replay", case, "--backend=torch,toy", "--json", cwd=folder).stdout)
    assert [row["status"] for row in rows] == ["pass", "fail"]
    done = toys("repro", finding.id, "--out=out", cwd=folder)
    assert (done.returncode, "At fault: the toy runtime" in done.stdout) == (0, True), done
    assert "ReferenceEvaluator" in (folder / "out/repro.py").read_text()


def test_the_toys_are_listed(tmp_path):
    listed = toys("list", "--op=masked_times", "--backend=toy", cwd=tmp_path).stdout
    assert "masked_times(input, mask, count)" in listed
    assert "toy-graph" in listed


@pytest.mark.parametrize("module", ["tests.toys.runtime", "tests.toys.graph_form"])
def test_the_key_follows_the_toys_sources(module, monkeypatch):
    (backend,), real = TOY.backends, source_files.parsed
    blueprint = Program(VARIANT, backend.at()).blueprint()
    before = keys.program_key(blueprint, backend)
    monkeypatch.setattr(
        source_files, "parsed", lambda m: (real(m)[0] + b"#" * (m == module), real(m)[1])
    )
    assert keys.program_key(blueprint, backend) != before


def test_booleans_and_integers_keep_their_dtypes_in_a_case_file():
    for case in stream(VARIANT, 24, 0):
        again = case_from(json.loads(json.dumps(case_table(case))), WITH_THE_OP)
        assert [array.dtype.name for array in again.inputs.values()] == ["float32", "bool", "int32"]
        assert again.digest() == case.digest()


def test_a_form_that_is_not_written_is_no_refusal(pool, ledger):
    roi_align = CATALOGUE.ops["roi_align"]
    bare = Op(roi_align.definition, roi_align.inputs, roi_align.spaces, roi_align.draw)
    refused = Variant.of(
        roi_align,
        "float32",
        {"mode": "max", "output_size": (1, 1)},
        roi_align.spaces[0].shapes[0],
        {},
    )
    search, torch = Search(pool, ledger), [REGISTRY.backends["torch"].at()]
    cells = [
        search.run(v, torch, stream(v, 1, 0)).cells[0] for v in (refused, replace(refused, op=bare))
    ]
    assert [cell.gaps[0].stage for cell in cells] == ["form", "not written"]


@pytest.mark.parametrize("op", CATALOGUE.ops.values(), ids=CATALOGUE.ops)
def test_each_declared_form_is_there(op):
    languages = {backend.source.language for backend in REGISTRY.backends.values()}
    assert op.forms.keys() <= languages
    for home in (home for home in op.forms.values() if home.startswith("conformance.")):
        assert op.name in [getattr(node, "name", "") for node in source_files.parsed(home)[1].body]


@pytest.mark.parametrize("backend", REGISTRY.backends.values(), ids=REGISTRY.backends)
def test_each_backend_has_its_templates(backend):
    needed = {backend.runtime.code: "call", backend.source.exporter * backend.takes_models: "model"}
    for module in filter(None, needed):
        source = templates().loader.get_source(templates(), module)[0]
        assert f"macro {needed[module]}()" in source


@pytest.mark.parametrize("levels", [(1,), (3, 1), (4, 2, 2, 4, 4), (3,) * 16])
def test_a_covering_array_meets_every_pair_in_few_rows(levels):
    """The last has 43 million combinations, which could not be listed."""
    rows = covering.rows(levels, 2, turn=1)
    for a, b in itertools.combinations(range(len(levels)), 2):
        assert len({(row[a], row[b]) for row in rows}) == levels[a] * levels[b]
    assert len(rows) <= 3 * max(levels) ** 2
