"""A cache key holds everything that can change its artifact."""

import os
from dataclasses import replace

import pytest

from conformance.backends import cache, keys, source_files
from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.core import libraries
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.search import Search
from conformance.workers.pool import Pool
from conformance.workers.process import Worker
from tests.helpers import case

pytestmark = pytest.mark.slow

KL = case("kl_div", attrs={"reduction": "sum"}, input=[-1, -2], target=[0.5, 0.5])
VARIANT = KL.variant()


def program(backend="ort-dynamo", opset=18, **changes):
    return Program(replace(VARIANT, **changes), Target(REGISTRY.backends[backend], opset))


def model_key(program):
    return keys.model_key(program.blueprint(), program.target.backend.source)


def program_key(program):
    return keys.program_key(program.blueprint(), program.target.backend)


@pytest.mark.parametrize(
    "other",
    [
        program(opset=19),
        program("ort-torchscript"),
        program(op=CATALOGUE.ops["l1_loss"]),
        program(dtype="float16"),
        program(attrs={**VARIANT.attrs, "log_target": True}),
        program(inputs=tuple(replace(t, axes=("a", "b")) for t in VARIANT.inputs)),
        program(static={"d1": 2}),
        program(snippet="def kl_div(): ..."),
    ],
    ids=["opset", "source", "op", "dtype", "attribute", "rank", "static", "snippet"],
)
def test_each_part_of_a_program_changes_its_keys(other):
    assert model_key(other) != model_key(program())
    assert program_key(other) != program_key(program())


def test_both_runtimes_share_a_model_and_nothing_else():
    assert model_key(program("tvm-dynamo")) == model_key(program())
    assert program_key(program("tvm-dynamo")) != program_key(program())


@pytest.mark.parametrize(
    ("backend", "library"),
    [
        *(
            ("ort-dynamo", name)
            for name in ("torch", "torchvision", "onnx", "onnxscript", "onnx_ir")
        ),
        ("ort-dynamo", "onnxruntime"),
        ("ort-torchscript", "torch"),
        ("tvm-export", "torch"),
        ("tvm-export", "tvm"),
        ("tvm-te", "tvm_ffi"),
    ],
)
def test_a_librarys_version_changes_the_key(backend, library, monkeypatch):
    before, real = program_key(program(backend)), libraries._version
    monkeypatch.setattr(
        libraries, "_version", lambda *names: "0" if library in names else real(*names)
    )
    assert program_key(program(backend)) != before


@pytest.mark.parametrize(
    ("backend", "module"),
    [
        ("ort-dynamo", "ops.losses.forms.pytorch"),
        ("ort-dynamo", "ops.forms.autograd"),
        ("ort-dynamo", "backends.torch.dynamo"),
        ("ort-dynamo", "backends.torch.table_reuse"),
        ("ort-torchscript", "backends.torch.backward"),
        ("tvm-te", "ops.forms.te_expressions"),
        ("tvm-export", "backends.tvm.compiled"),
        ("tvm-export", "backends.torch.eager"),
    ],
)
def test_the_source_of_a_form_or_an_exporter_changes_the_key(backend, module, monkeypatch):
    given = case("kl_div_grad", grad_output=1, input=[-1], target=[1])
    gradient = Program(given.variant(), REGISTRY.backends[backend].at())
    before, real = program_key(gradient), source_files.parsed

    def edited(name):
        return real(name)[0] + b"#" * (name == f"conformance.{module}"), real(name)[1]

    monkeypatch.setattr(source_files, "parsed", edited)
    assert program_key(gradient) != before


def test_tvm_compiles_a_graph_once_for_each_target_and_content(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    codes = [
        case("quantized_sigmoid", "uint8", {"scale": scale, "zero_point": 0}, input=[1])
        for scale in (0.1, 0.2)
    ]

    def libraries_after(pool, given, opset):
        pool.build(Program(given.variant(), Target(REGISTRY.backends["tvm-graph"], opset)))
        return sum(b"\x7fELF" in file.read_bytes()[:40] for file in tmp_path.iterdir())

    with Pool() as plain, Pool(as_users_do=True) as optimising:
        assert libraries_after(plain, codes[0], 13) == 1
        assert libraries_after(plain, codes[0], 14) == 1  # The same graph.
        assert libraries_after(plain, codes[1], 13) == 2  # Another constant.
        assert libraries_after(optimising, codes[0], 13) == 3


def test_one_binary_is_run_once_for_its_opsets_but_for_no_other_backend(monkeypatch):
    given, asked, real = case("neg", input=[1, -2]), [], Worker.ask
    monkeypatch.setattr(Worker, "ask", lambda *a, **k: asked.append(a[1]) or real(*a, **k))
    places = [("tvm-graph", 13), ("tvm-graph", 18), ("tvm-torchscript", 18)]
    targets = [REGISTRY.backends[name].at(opset) for name, opset in places]
    with Pool() as pool:
        found = Search(pool, Ledger()).run(given.variant(), targets, [given])
    assert [cell.cases for cell in found.cells] == [1, 1, 1]
    assert asked.count("run") == 2


def test_a_worker_that_has_built_much_is_replaced_between_jobs(monkeypatch):
    monkeypatch.setattr("conformance.workers.pool._MOST_BUILDS", 2)
    monkeypatch.setattr("conformance.workers.pool._QUICK_SECONDS", 0)
    given, target = case("neg", input=[1]), REGISTRY.backends["ort-graph"].at()
    with Pool(use_cache=False) as pool:
        processes = set()
        for _ in range(2):
            assert Search(pool, Ledger()).run(given.variant(), [target], [given]).cells[0].cases
            processes.add(pool.call("ort", "os:getpid"))
    assert len(processes) == 2


def test_tvm_runs_without_a_c_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with Pool() as pool:
        found = Search(pool, Ledger()).run(VARIANT, [Target(REGISTRY.backends["tvm-te"])], [KL])
    assert (found.cells[0].status, list(tmp_path.iterdir())) == ("pass", [])


def test_a_damaged_entry_reads_as_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    cache.write("key", b"content")
    assert cache.read("key") == b"content"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.read("key") is None


def test_the_entries_used_longest_ago_go_first_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    (tmp_path / "mine.txt").write_bytes(bytes(5000))
    for age, key in enumerate("abc"):
        cache.write(key, bytes(1000))
        os.utime(tmp_path / f"{key}.artifact", (age, age))
    cache.read("a")
    cache.trim(2500)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "a.artifact",
        "c.artifact",
        "mine.txt",
    ]
