"""Hand-derived values, domains and identities of the NMS variants, LAMB, pooling, size and codes."""

import itertools

import numpy as np
import pytest
from mpmath import mp, mpf

import reference
from conformance.inputs.strategies import stream
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import case, settings, symptoms

SAME = [[0, 0, 2, 2]] * 3
LAMB = {"beta1": 0.5, "beta2": 0.75, "epsilon": 1.0, "step": 2, "weight_decay": 0.25}


def test_batched_nms_suppresses_within_a_class_only():
    boxes = np.array(SAME) - 3
    assert reference.batched_nms(boxes, [1, 3, 2], [7, 7, -1], iou_threshold=0.5).tolist() == [1, 2]


def test_nms_filter_zeroes_what_nms_drops():
    boxes = [[0, 0, 2, 2], [0, 0, 2, 2], [5, 5, 1, 1]]
    assert reference.nms_filter(boxes, [1, 2, -3], iou_threshold=0.5).tolist() == [0, 2, -3]


@pytest.mark.parametrize("limit", [0, 1, 2, 3])
def test_nms_filter_accepts_just_what_some_order_of_ties_gives(limit):
    rng, attrs = np.random.default_rng(limit), {"iou_threshold": 0.5, "max_output_boxes": limit}
    for _ in range(12):
        boxes = np.c_[rng.integers(0, 7, 4), np.zeros(4), np.full((4, 2), 8)]
        scores, possible = rng.choice([-1.0, 0.0, 0.0, 1.0], 4), set()
        for order in map(list, itertools.permutations(range(4))):
            kept = reference.nms(boxes[order], scores[order], center_point_box=True, **attrs)
            possible.add(tuple(scores * np.isin(range(4), np.array(order)[kept])))
        given = case("nms_filter", attrs=attrs, boxes=boxes, scores=scores)
        for result in {tuple(scores * mask) for mask in itertools.product((0, 1), repeat=4)}:
            assert (symptoms(given, result) == []) == (result in possible), (boxes, scores, result)


def test_nms_filter_rejects_a_changed_score():
    given = case("nms_filter", attrs={"iou_threshold": 0.5}, boxes=SAME, scores=[1, 2, 3])
    assert symptoms(given, [0, 0, 3.5]) == symptoms(given, [0, 3]) == ["selection"]


def code_variants():
    chosen = settings(op="quantized_sigmoid", backend="torch")
    return [
        v for v in plan.variants(CATALOGUE.ops["quantized_sigmoid"], chosen) if v.static is None
    ]


def test_quantized_sigmoid_meets_every_code_and_agrees_with_mpmath():
    for variant in code_variants():
        first, a = next(stream(variant, 1, 0)), variant.attrs
        codes, ends = first.inputs["input"].ravel(), np.iinfo(variant.dtype)
        assert sorted(codes) == list(range(ends.min, ends.max + 1))
        with mp.workdps(60):
            reals = [mp.sigmoid(mpf(a["scale"]) * (int(q) - a["zero_point"])) for q in codes]
            steps = np.array([int(mp.nint(s / a["output_scale"])) for s in reals])
        expected = np.clip(steps + a["output_zero_point"], ends.min, ends.max)
        found = reference.quantized_sigmoid(codes, **a)
        assert (found.dtype, found.tolist()) == (codes.dtype, expected.tolist())


@pytest.mark.parametrize(("output_scale", "right"), [(1.0, {0}), (0.2, {2, 3}), (0.25, {2})])
def test_quantized_sigmoid_goes_either_way_only_beside_an_inexact_tie(output_scale, right):
    attrs = {"scale": 0.1, "zero_point": 9, "output_scale": output_scale}
    given = case("quantized_sigmoid", "uint8", attrs, input=[9])
    assert {code for code in range(6) if not symptoms(given, [code])} == right


def test_lamb_update_by_hand():
    # next_m = 3 and next_v = 7 are corrected by 3/4 and 7/16, to 4 and 16.
    inputs = ([4.0], [4.0], [2.0], [8.0])
    np.testing.assert_allclose(reference.lamb_update(*inputs, **LAMB), [[2.8], [7], [3]], 1e-15)
    plain = reference.lamb_update(*inputs, **LAMB, use_weight_decay=False)
    np.testing.assert_allclose(plain[0], [0.8], 1e-15)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_lamb_update_rejects_a_missing_bias_correction(dtype):
    given = case("lamb_update", dtype, LAMB, grad=[4], v=[4], m=[2], param=[0])
    assert symptoms(given, [0.8], [7], [3]) == []
    assert symptoms(given, [3 / 5], [7], [3]) == ["value"]


def test_global_avg_pool_of_float16_ones_is_one():
    given = case("global_avg_pool", "float16", input=np.ones((1, 1, 64, 64)))
    assert (symptoms(given, [[[[1]]]]), symptoms(given, [[[[0.5]]]])) == ([], ["value"])


def test_global_avg_pool_and_size_by_hand():
    x = np.arange(12.0).reshape(2, 2, 3)
    assert reference.global_avg_pool(x).tolist() == [[[2.5]], [[8.5]]]
    assert np.isnan(reference.global_avg_pool(np.ones((1, 0, 2)))).all()
    found = reference.size(x, dim=-1)
    assert (found.shape, found.dtype, found) == ((), np.int64, 3)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "name"),
    [
        ("batched_nms", (SAME, [1, 2, 3], [0, 1]), {"iou_threshold": 0.5}, "idxs"),
        ("nms_filter", ([[0, 0, -1, 1]], [1]), {"iou_threshold": 0.5}, "boxes"),
        ("quantized_sigmoid", ([1.0],), {"scale": 1, "zero_point": 0}, "input"),
        ("quantized_sigmoid", (np.int8([1]),), {"scale": 1, "zero_point": 128}, "zero_point"),
        ("quantized_sigmoid", (np.int8([1]),), {"scale": 0, "zero_point": 0}, "scale"),
        ("lamb_update", ([1], [-1], [1], [1]), LAMB, "v"),
        ("lamb_update", ([1],) * 4, LAMB | {"beta2": 1}, "beta2"),
        ("lamb_update", ([1],) * 4, LAMB | {"step": 0}, "step"),
        ("global_avg_pool", ([[1]],), {}, "input"),
        ("size", ([1],), {"dim": 1}, "dim"),
    ],
)
def test_outside_the_domain(op, inputs, attrs, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        getattr(reference, op)(*inputs, **attrs)
