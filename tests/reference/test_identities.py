"""Identities that the references must keep, on generated cases."""

from dataclasses import replace

import numpy as np

from conformance.inputs.strategies import stream
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import settings


def cases(op, **attrs):
    every = plan.variants(CATALOGUE.ops[op], settings(op=op, backend="torch", dtype="float32"))
    found = [c for v in every if attrs.items() <= v.attrs.items() for c in stream(v, 24, 0)]
    assert len(found) >= 48
    return found


def answer(case, **attrs):
    return replace(case, attrs={**case.attrs, **attrs}).answers()[0]


def assert_same(first, second, scale):
    """Equal but for the rounding of the float64 that the references work in."""
    with np.errstate(invalid="ignore"):
        near = np.abs(first - second) <= 1e-13 * scale
    assert np.all(near | (first == second) | (np.isnan(first) & np.isnan(second)))


def test_batchmean_times_n_is_sum():
    for case in cases("kl_div", reduction="batchmean"):
        if batch := (*case.inputs["input"].shape, 1)[0]:
            total = answer(case, reduction="sum")
            assert_same(answer(case).value * batch, total.value, total.scale)


def test_a_pos_weight_of_1_changes_nothing():
    for case in cases("bce_with_logits"):
        plain = replace(case, inputs={k: v for k, v in case.inputs.items() if k != "pos_weight"})
        weighted = plain.with_inputs(pos_weight=np.ones_like(case.inputs["input"]))
        np.testing.assert_array_equal(answer(weighted).value, answer(plain).value)


def test_nms_of_its_own_output_keeps_everything():
    for case in cases("nms"):
        kept = answer(case).value
        again = case.with_inputs(
            boxes=case.inputs["boxes"][kept], scores=case.inputs["scores"][kept]
        )
        np.testing.assert_array_equal(answer(again).value, np.arange(len(kept)))


def test_a_sum_bag_is_linear_in_its_weights():
    rng = np.random.default_rng(0)
    for case in cases("embedding_bag", mode="sum"):
        for name in {"weight", "per_sample_weights"} & case.inputs.keys():
            if all(np.isfinite(array).all() for array in case.inputs.values()):
                a, b = case.inputs[name].astype(float), rng.standard_normal(case.inputs[name].shape)
                first, second, both = (
                    answer(case.with_inputs(**{name: x})) for x in (a, b, 2 * a - 3 * b)
                )
                assert_same(
                    both.value, 2 * first.value - 3 * second.value, 3 * (first.scale + second.scale)
                )
