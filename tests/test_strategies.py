import importlib
import sys

import numpy as np
import pytest
from hypothesis.internal.conjecture import providers

from conformance import ops, plan
from conformance.dtypes import rounded
from conformance.inputs.strategies import stream
from conformance.judge import Truth, judge
from conformance.outcome import Outcome
from reference.answers import Bounded
from tests.helpers import settings

KINDS = {
    "ordinary values", "special values", "exact zeros", "every magnitude", "saturation bands",
    "large common offsets", "cancellation", "ties and exact values", "empty axes", "size-1 axes",
    "lengths around vector widths", "strided operands", "broadcast operands", "static shapes",
    "dynamic shapes",
}  # fmt: skip
FURTHER = {
    "kl_div": {"long reductions", "exactly representable sums", "channels-last operands"},
    "bce_with_logits": {"long reductions", "exactly representable sums", "channels-last operands"},
    "embedding_bag": {"long reductions", "exactly representable sums", "empty bags"},
    "roi_align": {
        "long reductions",
        "exact boundaries",
        "channels-last operands",
        "boxes without area",
    },
    "nms": {"exact boundaries", "boxes without area"},
}


def variants(op):
    return plan.variants(ops.get(op), settings(op=op, backend="torch"))


def digests(variant, seed):
    return [case.digest() for case in stream(variant, 64, seed)]


@pytest.mark.parametrize("op", ops.NAMES)
def test_cases_lie_in_the_domain_and_the_rounded_truth_conforms(op):
    kinds, weak, count = set(), 0, 0
    for variant in variants(op):
        for case in stream(variant, 32, 0):
            truth = Truth.of(case)
            best = [rounded(a.value, truth.dtype(i).name) for i, a in enumerate(truth.answers)]
            assert judge(truth, Outcome(tuple(best))).divergences == (), case
            for answer in truth.answers:
                if isinstance(answer, Bounded):
                    assert not (np.isnan(answer.bound) & np.isfinite(answer.value)).any(), case
            kinds |= case.kinds
            weak, count = weak + truth.is_weak, count + 1
    assert weak < count / 10
    assert op not in FURTHER or kinds >= KINDS | FURTHER[op]


def test_a_seed_fixes_the_cases_and_they_are_distinct():
    variant = variants("kl_div")[0]
    assert digests(variant, 1) == digests(variant, 1) != digests(variant, 2)
    assert len(set(digests(variant, 1))) == 64


def test_importing_a_module_does_not_change_the_cases(tmp_path, monkeypatch):
    """Guards the private hook through which hypothesis draws constants from local modules."""
    assert callable(providers._get_local_constants)
    variant = variants("kl_div")[0]
    before = [digests(variant, seed) for seed in range(6)]
    numbers = [*range(1000, 1300), *(n + 0.25 for n in range(300))]
    (tmp_path / "many_constants.py").write_text(f"NUMBERS = {numbers}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    importlib.import_module("many_constants")
    try:
        assert [digests(variant, seed) for seed in range(6)] == before
    finally:
        del sys.modules["many_constants"]
    assert not (tmp_path / ".hypothesis").exists()


def test_reductions_pass_2048_and_65504_terms():
    variant = next(
        v
        for v in variants("kl_div")
        if v.dtype == "float16" and v.attrs["reduction"] != "none" and v.inputs[0].axes
    )
    sizes = [case.inputs["input"].size for case in stream(variant, 96, 0)]
    assert any(2048 < size < 65_504 for size in sizes)
    assert any(size > 65_504 for size in sizes)
