"""Shrinking and bookkeeping, on a backend whose faults the test chooses."""

import math
from dataclasses import replace

import numpy as np
import pytest

from conformance.backends.records import Target
from conformance.backends.registry import KERNEL_MODULE, REGISTRY
from conformance.core.outcome import Outcome
from conformance.core.variant import Variant
from conformance.files.cases import case_from
from conformance.inputs.strategies import stream
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.blame import blame
from conformance.search.search import Search
from conformance.workers.pool import Built, Pool
from reports.html.report import page


class TwoFaults(Pool):
    """A common small mismatch, and a rare inf behind it."""

    def build(self, program):
        return Built(program.target.backend, program.blueprint(), None, 0)

    def run(self, built, batch):
        for case in batch.cases:
            x, t = (case.inputs[name].astype(float) for name in ("input", "target"))
            with np.errstate(all="ignore"):
                loss = np.where(t == 0, 0, t * (np.log(t) - x)) * (
                    1 + 1e-5 * np.abs(x).clip(1, 1e3)
                )
                yield Outcome(
                    (np.where((x < -1e6) & (x > -1e30), np.inf, loss).astype(np.float32),)
                )


def search(name="faulty"):
    shapes = {"input": (2, 3), "target": (2, 3)}
    variant = Variant.of(CATALOGUE.ops["kl_div"], "float32", {"reduction": "none"}, shapes, {})
    target = Target(*replace(KERNEL_MODULE, name=name).backends)
    return Search(TwoFaults(), Ledger(), math.inf).run(variant, [target], stream(variant, 200, 0))


def test_each_symptom_is_kept_and_shrunk_by_itself():
    found = {finding.symptom: finding for finding in search().findings}
    assert found["value"].count > 5 * found["inf"].count
    for symptom in ("value", "inf"):
        assert case_from(found[symptom].smallest.case).inputs["input"].shape == (1, 1)
    assert found["inf"].smallest.actual == [["inf"]]
    assert found["value"].worst.share > 10 * found["value"].smallest.share


def test_a_backends_name_stays_text_in_the_page():
    html = page(search("<script>alert(1)</script>"))
    assert "<script>alert" not in html
    assert "&lt;script&gt;alert" in html


def test_blame_needs_a_second_opinion():
    eager, ort, tvm = (
        Target(REGISTRY.backends[n], o)
        for n, o in [("torch", None), ("ort-dynamo", 18), ("tvm-dynamo", 18)]
    )
    verdicts = {
        ("pass", "pass"): "onnxruntime, since TVM runs the same graph correctly",
        ("pass", "fail"): "the dynamo exporter, since the graph is wrong under TVM too",
        ("fail", "known"): "PyTorch, since eager is wrong too",
        ("pass", "unsupported"): "undetermined: no second runtime ran this graph",
    }
    for (by_eager, by_tvm), sentence in verdicts.items():
        assert blame(ort, {eager: by_eager, ort: "fail", tvm: by_tvm}).sentence == sentence


@pytest.mark.parametrize(
    ("backend", "eager", "sentence"),
    [
        ("torch", "fail", "PyTorch"),
        ("tvm-te", "fail", "TVM, or the kernel written in it"),
        ("tvm-export", "pass", "torch.export or TVM's importer for it, since eager is right"),
        ("tvm-export", "fail", "PyTorch, since eager is wrong too"),
        ("tvm-export", "unsupported", "undetermined: eager did not run"),
    ],
)
def test_blame_for_a_backend_that_shares_no_graph(backend, eager, sentence):
    statuses = {REGISTRY.backends["torch"].at(): eager}
    assert blame(REGISTRY.backends[backend].at(), statuses).sentence == sentence
