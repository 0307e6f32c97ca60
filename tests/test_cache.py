"""A cache key holds everything that can change its artifact."""

import os
from dataclasses import replace

import pytest

from conformance import cache, forms, ops
from conformance.backends import BACKENDS, keys
from conformance.ledger.matching import Ledger
from conformance.program import Program, Target
from conformance.search import Search
from conformance.workers.pool import Pool
from tests.helpers import case

KL = case("kl_div", attrs={"reduction": "sum"}, input=[-1, -2], target=[0.5, 0.5])
VARIANT = ops.get("kl_div").variant_of(KL)


def program(backend="ort-dynamo", opset=18, **changes):
    return Program(replace(VARIANT, **changes), Target(BACKENDS[backend], opset))


@pytest.mark.parametrize(
    "other",
    [
        program(opset=19),
        program("ort-torchscript"),
        program(op="l1_loss"),
        program(dtype="float16"),
        program(attrs={**VARIANT.attrs, "log_target": True}),
        program(inputs=tuple(replace(t, axes=("a", "b")) for t in VARIANT.inputs)),
        program(static={"d1": 2}),
        program(snippet="def kl_div(): ..."),
    ],
    ids=["opset", "source", "op", "dtype", "attribute", "rank", "static", "snippet"],
)
def test_each_part_of_a_program_changes_its_keys(other):
    assert keys.model_key(other) != keys.model_key(program())
    assert keys.program_key(other) != keys.program_key(program())


def test_both_runtimes_share_a_model_and_nothing_else():
    assert keys.model_key(program("tvm-dynamo")) == keys.model_key(program())
    assert keys.program_key(program("tvm-dynamo")) != keys.program_key(program())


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
    before, real = keys.program_key(program(backend)), cache.version
    monkeypatch.setattr(cache, "version", lambda name: "0.0" if name == library else real(name))
    assert keys.program_key(program(backend)) != before


@pytest.mark.parametrize(
    ("backend", "file"),
    [
        ("ort-dynamo", forms.source_files("pytorch", "kl_div")[0].name),
        ("ort-dynamo", "_autograd.py"),
        ("ort-dynamo", "exporters.py"),
        ("tvm-te", "_expressions.py"),
        ("tvm-export", "compiled.py"),
    ],
)
def test_the_source_of_a_form_or_an_exporter_changes_the_key(backend, file, monkeypatch):
    before = keys.program_key(program(backend))
    monkeypatch.setattr(
        cache, "_source", lambda path: path.read_bytes() + b"#" * (path.name == file)
    )
    assert keys.program_key(program(backend)) != before


def test_tvm_compiles_a_graph_once_for_each_target_and_content(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    codes = [
        case("quantized_sigmoid", "uint8", {"scale": scale, "zero_point": 0}, input=[1])
        for scale in (0.1, 0.2)
    ]

    def libraries_after(pool, given, opset):
        pool.build(
            Program(ops.get(given.op).variant_of(given), Target(BACKENDS["tvm-graph"], opset))
        )
        return sum(b"\x7fELF" in file.read_bytes()[:40] for file in tmp_path.iterdir())

    with Pool() as plain, Pool(optimise=True) as optimising:
        assert libraries_after(plain, codes[0], 13) == 1
        assert libraries_after(plain, codes[0], 14) == 1  # The same graph.
        assert libraries_after(plain, codes[1], 13) == 2  # Another constant.
        assert libraries_after(optimising, codes[0], 13) == 3


def test_tvm_runs_without_a_c_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCONFORM_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with Pool() as pool:
        found = Search(pool, Ledger()).run(VARIANT, [Target(BACKENDS["tvm-te"])], [KL])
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
