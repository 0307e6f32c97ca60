"""Shrinking and bookkeeping, on a backend whose faults the test chooses."""

import numpy as np

from conformance import ops
from conformance.backends import BACKENDS
from conformance.blame import blame
from conformance.casefile import case_from
from conformance.inputs.strategies import stream
from conformance.ledger.matching import Ledger
from conformance.outcome import Outcome
from conformance.program import Backend, Target
from conformance.search import Search
from conformance.workers.pool import Built, Pool
from reports.html import page


class TwoFaults(Pool):
    """A common small mismatch, and a rare inf behind it."""

    def build(self, program):
        return Built(program, None, 0)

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
    variant = ops.get("kl_div").variant("float32", {"reduction": "none"}, shapes, {})
    target = Target(Backend(name, None, "module"))
    return Search(TwoFaults(), Ledger()).run(variant, [target], stream(variant, 200, 0))


def test_each_symptom_is_kept_and_shrunk_by_itself():
    found = {finding.symptom: finding for finding in search().findings}
    assert found["value"].count > 5 * found["inf"].count
    for symptom in ("value", "inf"):
        assert case_from(found[symptom].smallest.case).inputs["input"].shape == (1, 1)
    assert found["inf"].smallest.actual == [["inf"]]
    assert found["value"].worst.share > 10 * found["value"].smallest.share


def test_a_backends_name_stays_text_in_the_page():
    html = page(search("<script>alert(1)</script>"), "out")
    assert "<script>alert" not in html
    assert "&lt;script&gt;alert" in html


def test_blame_needs_a_second_opinion():
    eager, ort, tvm = (
        Target(BACKENDS[n], o) for n, o in [("torch", None), ("ort-dynamo", 18), ("tvm-dynamo", 18)]
    )
    assert blame(ort, {eager: "pass", ort: "fail", tvm: "pass"}).startswith("onnxruntime")
    assert blame(ort, {eager: "pass", ort: "fail", tvm: "fail"}).startswith("the dynamo exporter")
    assert blame(ort, {eager: "fail", ort: "fail", tvm: "fail"}).startswith("PyTorch")
    assert blame(ort, {eager: "pass", ort: "fail", tvm: "unsupported"}).startswith("undetermined")
