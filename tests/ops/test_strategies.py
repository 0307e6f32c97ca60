import importlib
import sys

import numpy as np
import pytest
from hypothesis.internal.conjecture import providers

from conformance.core.dtypes import rounded
from conformance.core.outcome import Outcome
from conformance.inputs.strategies import stream
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE
from conformance.planning import plan
from reference.numerics import Bounded
from tests.helpers import settings

pytestmark = pytest.mark.slow

OF_SHAPES = {
    "empty axes", "size-1 axes", "lengths around vector widths", "strided operands",
    "broadcast operands", "static shapes", "dynamic shapes", "ties and exact values", "saturation bands",
}  # fmt: skip
OF_REALS = {
    "ordinary values", "special values", "exact zeros", "every magnitude", "large common offsets",
    "cancellation",
}  # fmt: skip
# The further kinds that these ops must meet.
FURTHER = {
    "long reductions": "embedding_bag global_avg_pool roi_align",
    "exactly representable sums": "kl_div bce_with_logits l1_loss cross_entropy embedding_bag",
    "channels-last operands": "kl_div bce_with_logits cross_entropy roi_align global_avg_pool prelu",
    "exact boundaries": "nms batched_nms nms_filter roi_align exp sigmoid bessel_i1e",
    "boxes without area": "nms batched_nms nms_filter roi_align",
    "every value of the dtype": "sigmoid exp neg relu ones_like bessel_i1e quantized_sigmoid",
    "masked logits": "cross_entropy cross_entropy_grad nll_loss softmax_cross_entropy",
    "all targets ignored": "cross_entropy cross_entropy_grad nll_loss",
    "empty bags": "embedding_bag",
    "negative coordinates": "batched_nms",
}

# A dominant logit's log-probability is below one rounding of the logit. One rounding of a huge score
# decides the weights.
OFTEN_WEAK = {"log_softmax": 1 / 4, "scaled_dot_product_attention": 1 / 4}


def variants(op):
    return plan.variants(CATALOGUE.ops[op], settings(op=op, backend="torch"))


def digests(variant, seed):
    return [case.digest() for case in stream(variant, 64, seed)]


@pytest.mark.parametrize("op", CATALOGUE.ops)
@pytest.mark.rotates
def test_cases_lie_in_the_domain_and_the_rounded_truth_conforms(op):
    weak = count = 0
    for variant in variants(op):
        for case in stream(variant, 32, 0):
            truth = Truth.of(case)
            best = [rounded(a.value, truth.dtype(i).name) for i, a in enumerate(truth.answers)]
            assert judge(truth, Outcome(tuple(best))).divergences == (), case
            for answer in truth.answers:
                if isinstance(answer, Bounded):
                    assert not (np.isnan(answer.bound) & np.isfinite(answer.value)).any(), case
            weak, count = weak + truth.is_weak, count + 1
    # One output with too wide a bound is enough to make a case so.
    assert weak < count * OFTEN_WEAK.get(op, 1 / 5)


@pytest.mark.parametrize("op", CATALOGUE.ops.values(), ids=CATALOGUE.ops)
@pytest.mark.rotates
def test_the_default_profile_meets_every_kind_of_input(op):
    every = variants(op.name)
    cases = [case for variant in every for case in stream(variant, 96, 0)]
    wanted = OF_SHAPES | {kind for kind, ops in FURTHER.items() if op.name in ops.split()}
    wanted |= OF_REALS if "float32" in op.dtypes else set()
    wanted |= {"long reductions"} if any(op.reduction(v.attrs) != "none" for v in every) else set()
    # Their images have pixels. conv2d and the conversions meet the empty batch.
    is_filled = op.name in ("conv_pattern", "qdq_pattern")
    wanted -= {"empty axes"} if is_filled else set()
    assert wanted - {kind for case in cases for kind in case.kinds} == set()

    # A kind is only a label, so look at the arrays too.
    arrays = [array for case in cases for array in case.operands.arrays().values()]
    assert is_filled or any(array.size == 0 for array in arrays)
    assert any(not array.flags.c_contiguous for array in arrays)
    if "float32" in op.dtypes:
        values = np.concatenate([a for a in arrays if a.dtype == np.float32], axis=None)
        sizes = np.abs(values[np.isfinite(values)])
        assert np.isinf(values).any()
        assert (sizes.min(), sizes[sizes > 0].min() < 1e-30, sizes.max() > 1e30) == (0, True, True)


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
