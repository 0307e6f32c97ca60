"""Cases of the sizes that models have, with ordinary data but for what a ledger entry needs."""

import functools
import zlib
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import FLOATS, rounded
from conformance.core.layouts import CONSTANT
from conformance.inputs.build import drawn_case, example_case
from conformance.inputs.draw import Dealer, DealtDraw, PlainDraw
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import settings

NAN, INF = np.nan, np.inf


def with_one(values, new):
    values.flat[0 if new is INF else values.size // 3] = new
    return values


def log_softmax(x):
    return x - np.log(np.exp(x).sum(1, keepdims=True))


def logistic(rng, shape=(64, 16), one=None, **more):
    x = rng.normal(0, 1.2, shape)
    return {
        "input": x if one is None else with_one(x, one),
        "target": rng.integers(0, 2, shape) * 1.0,
        **{
            name: np.full(shape[-1:] if name == "pos_weight" else (), v) for name, v in more.items()
        },
    }


def distributions(rng, shape=(64, 16), one=None, logs=True, spread=1.0, **more):
    x, t = (log_softmax(rng.normal(0, spread, shape)) for _ in range(2))
    target = np.exp(t) if one is None else with_one(np.exp(t), one)
    return {"input": x if logs else np.exp(x), "target": target, **more}


def masked(rng, logs):
    x, t = (with_one(log_softmax(rng.normal(size=(64, 16))), -INF) for _ in range(2))
    return {"input": x, "target": t if logs else np.exp(t)}


def weighted_pairs(rng):
    found = logistic(rng)
    return found | {"weight": np.abs(found["input"]) + 0.5}


def classes(rng, shape=(256, 10), one=None, logs=False, weighted=False, **more):
    x = rng.normal(0, 2, shape)
    x = log_softmax(x) if logs else x
    found = {
        "input": x if one is None else with_one(x, one),
        "target": rng.integers(0, shape[1], shape[:1] + shape[2:]),
    }
    return found | ({"weight": rng.uniform(0.5, 2, shape[1])} if weighted else {}) | more


def soft_labels(rng, shape=(256, 10)):
    return {
        "logits": rng.normal(0, 2, shape),
        "labels": np.exp(log_softmax(rng.normal(size=shape))),
    }


def bags(rng, shape=(32, 20), mean=0.0, offsets=None):
    found = {"weight": rng.normal(mean, 1, (50, 16)), "indices": rng.integers(0, 50, shape)}
    return found if offsets is None else found | {"offsets": np.array(offsets)}


def one_long_bag(rng):
    found = bags(rng, (66_000,), mean=0.3, offsets=range(0, 66_000, 22_000))
    return found | {"weight": found["weight"][:, :2]}


def corners(rng, count, size, low=0.0):
    start = rng.uniform(low, size * 0.6, (count, 2))
    return np.c_[start, start + rng.uniform(0.1, 0.4, (count, 2)) * size]


def feature_map(rng, one=None, box=None):
    image, boxes = np.maximum(rng.normal(0.5, 1, (1, 4, 38, 50)), 0), corners(rng, 6, 140)
    boxes[0] = boxes[0] if box is None else box
    return {"input": image if one is None else with_one(image, one), "rois": np.c_[[0] * 6, boxes]}


def detections(rng, low=0.0, logits=False, labels=0):
    scores = rng.normal(size=120) if logits else rng.uniform(0.05, 1, 120)
    found = {"boxes": corners(rng, 120, 400, low), "scores": scores}
    return found | ({"idxs": rng.integers(0, labels, 120)} if labels else {})


def one_masked_box(rng):
    found = detections(rng)
    return found | {"scores": with_one(found["scores"], -INF)}


def moments(rng):
    grad, m, param = rng.normal(0, 0.01, (3, 500))
    return {"grad": grad, "v": rng.uniform(1e-4, 1e-3, 500), "m": m, "param": param}


def tensor(rng, shape=(1000,), one=None, mean=0.0, spread=1.0, **more):
    x = rng.normal(mean, spread, shape)
    return {"input": x if one is None else with_one(x, one), **more}


def codes(rng):
    return {"input": np.arange(1024) % 256}


def given(build, **options):
    return functools.partial(build, **options)


NONE, SUM, BATCHMEAN = ({"reduction": name} for name in ("none", "sum", "batchmean"))
MEAN, SMOOTH, IOU = {"reduction": "mean"}, {"label_smoothing": 0.1}, {"iou_threshold": 0.5}
ROI = {"output_size": (7, 7), "spatial_scale": 0.25}
LAMB = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0.01}
CODES = {"scale": 0.1, "zero_point": 100}
HALF = ("float16",)


def one_far_point(rng, at):
    grid = with_one(rng.uniform(-1, 1, (2, 9, 11, 2)), at)
    return {"input": rng.normal(size=(2, 4, 23, 26)), "grid": grid}


def one_infinite_pixel(rng):
    return tensor(rng, shape=(2, 4, 9, 11), one=INF) | {"weight": rng.normal(size=(4, 6, 3, 3))}


BICUBIC = {"mode": "bicubic", "align_corners": False}
REFLECTED = {"mode": "nearest", "padding_mode": "reflection", "align_corners": False}
# The op, what sets the case apart, its inputs, its attributes, and its dtypes if not all.
TABLE = [
    ("bce_with_logits", "mean", given(logistic, one=-6.5), MEAN),
    ("bce_with_logits", "sum", given(logistic, one=5.0), SUM),
    ("bce_with_logits", "none", given(logistic, pos_weight=3.0), NONE),
    ("bce_with_logits", "saturated", given(logistic, shape=(64,), one=-20.0), MEAN),
    ("bce_with_logits_grad", "masked", given(logistic, one=-INF, grad_output=1.0), MEAN),
    ("bce_with_logits_grad", "sum", given(logistic, shape=(8, 16), grad_output=1.0), SUM),
    ("bce_with_logits_grad", "long", given(logistic, shape=(66_000,), grad_output=1e3), MEAN, HALF),
    ("kl_div", "mean", distributions, MEAN),
    ("kl_div", "batchmean", distributions, BATCHMEAN),
    ("kl_div", "nan", given(distributions, one=NAN), SUM),
    ("kl_div", "masked", given(masked, logs=False), MEAN),
    ("kl_div", "masked log", given(masked, logs=True), SUM | {"log_target": True}),
    ("kl_div", "long", given(distributions, shape=(16_000, 4), spread=7.0), BATCHMEAN, HALF),
    ("kl_div_grad", "mean", given(distributions, grad_output=64.0), MEAN),
    ("kl_div_grad", "batchmean", given(distributions, grad_output=1.0), BATCHMEAN),
    (
        "kl_div_grad",
        "wide",
        given(distributions, shape=(66, 1000), grad_output=1e3),
        BATCHMEAN,
        HALF,
    ),
    ("kl_div_grad", "sum", given(distributions, shape=(8, 16), grad_output=1.0), SUM),
    ("kl_div_grad", "large", given(distributions, shape=(64, 32), grad_output=1.0), SUM),
    ("kl_div_probs", "sum", given(distributions, logs=False), SUM),
    ("kl_div_probs", "rows", given(distributions, shape=(8, 300), logs=False), BATCHMEAN),
    ("l1_loss", "mean", logistic, MEAN),
    ("l1_loss", "sum", logistic, SUM),
    ("l1_loss", "weighted", weighted_pairs, MEAN),
    ("nll_loss", "mean", given(classes, logs=True), MEAN),
    ("nll_loss", "sum", given(classes, shape=(4096, 4), logs=True, weighted=True), SUM),
    ("nll_loss", "3-d", given(classes, shape=(4, 100, 20), logs=True, weighted=True), MEAN),
    ("nll_loss", "3-d none", given(classes, shape=(4, 5, 20), logs=True, weighted=True), NONE),
    ("cross_entropy", "mean", classes, MEAN),
    ("cross_entropy", "smooth", given(classes, weighted=True), SMOOTH),
    ("cross_entropy", "wide", given(classes, shape=(12, 1000)), SMOOTH, HALF),
    ("cross_entropy", "none", given(classes, shape=(8, 300)), NONE),
    ("cross_entropy", "nan", given(classes, one=NAN), MEAN, ("float64",)),
    ("cross_entropy_grad", "mean", given(classes, weighted=True, grad_output=1.0), MEAN),
    ("cross_entropy_grad", "smooth", given(classes, shape=(8, 100), grad_output=1.0), SMOOTH),
    ("cross_entropy_grad", "nan", given(classes, one=NAN, grad_output=1.0), SUM, ("float64",)),
    ("softmax_cross_entropy", "mean", soft_labels, {"scale": 0.3}),
    ("softmax_cross_entropy", "sum", soft_labels, SUM),
    ("softmax_cross_entropy", "none", given(soft_labels, shape=(8, 300)), NONE),
    ("embedding_bag", "mean", bags, {}),
    ("embedding_bag", "padded", bags, {"mode": "sum", "padding_idx": -1}),
    ("embedding_bag", "closed", bags, {"mode": "sum", "include_last_offset": True}),
    ("embedding_bag", "max", given(bags, shape=(200,), offsets=[0, 0, 50, 120]), {"mode": "max"}),
    ("embedding_bag", "large", given(bags, shape=(4, 800), mean=100.0), {}, HALF),
    ("embedding_bag", "many", one_long_bag, {}, HALF),
    ("global_avg_pool", "7×7", given(tensor, shape=(2, 32, 7, 7), mean=1.0), {}),
    ("global_avg_pool", "56×56", given(tensor, shape=(1, 4, 56, 56), mean=1.0), {}),
    ("global_avg_pool", "3-d", given(tensor, shape=(8, 14, 14), mean=1.0), {}),
    ("roi_align", "plain", feature_map, ROI),
    ("roi_align", "aligned", feature_map, ROI | {"aligned": True, "sampling_ratio": 2}),
    ("roi_align", "max", feature_map, ROI | {"mode": "max"}),
    ("roi_align", "inf", given(feature_map, one=INF, box=[-20, 8, 90, 90]), ROI),
    ("roi_align", "flat", given(feature_map, box=[8, 8, 8, 90]), ROI | {"aligned": True}),
    ("nms", "logits", given(detections, logits=True), IOU),
    ("nms", "cut", given(detections, logits=True), IOU | {"score_threshold": -0.5}),
    ("nms", "masked", one_masked_box, IOU),
    ("nms", "at 0", detections, {"iou_threshold": 0.0}),
    ("nms_filter", "logits", given(detections, logits=True), IOU),
    ("batched_nms", "plain", given(detections, labels=3), IOU),
    ("batched_nms", "negative", given(detections, low=-30.0, labels=3), IOU),
    ("lamb_update", "first", moments, LAMB | {"epsilon": 1e-8, "step": 1}),
    ("lamb_update", "late", moments, LAMB | {"epsilon": 1e-6, "step": 12_000}),
    ("relu", "nan", given(tensor, one=NAN), {}),
    ("exp", "nan", given(tensor, one=NAN), {}),
    ("sigmoid", "plain", given(tensor, spread=4.0), {}),
    ("prelu", "inf", given(tensor, shape=(8, 4, 30), one=INF, weight=np.full(4, 0.25)), {}),
    ("quantized_sigmoid", "fine", codes, CODES | {"output_scale": 1e-7}),
    ("quantized_sigmoid", "shifted", codes, CODES | {"output_zero_point": -128}, ("int8",)),
    ("size", "image", given(tensor, shape=(2, 3, 32, 32)), {"dim": 1}),
    ("grid_sample", "far", given(one_far_point, at=1e30), BICUBIC, (*FLOATS[:2], "bfloat16")),
    (
        "grid_sample",
        "reflected far",
        given(one_far_point, at=3e12),
        REFLECTED,
        (*FLOATS[:2], "bfloat16"),
    ),
    ("grid_sample", "far", given(one_far_point, at=6e4), BICUBIC, ("float16",)),
    ("conv_transpose2d", "inf", one_infinite_pixel, {"dilation": 2}, ("float16", "float32")),
    ("var", "single", given(tensor, shape=(1, 96), one=NAN), {"dim": 0, "correction": 0}),
    ("var", "few", given(tensor, shape=(64, 2)), {"dim": 1, "correction": 3}),
    ("logsumexp", "flat", given(tensor, shape=(2, 70_000), spread=0.01), {"dim": 1}, ("float16",)),
]


def _case(op, label, build, attrs, dtype):
    inputs = build(np.random.default_rng(zlib.crc32(label.encode())))
    typed = {k: rounded(v, (op.inputs[k].dtypes or [dtype])[0]) for k, v in inputs.items()}
    ordered = {name: typed[name] for name in op.inputs if name in typed}
    return Case(op, dtype, ordered, op.definition.attributes | attrs)


# For the ops that have no rows in the table: the size of each dynamic axis, and else 3.
SIZES = {
    "d1": 48,
    "d2": 12,
    "k": 512,
    "m": 12,
    "n": 6,
    "o": 12,
    "b": 384,
    "c": 24,
    "d": 20,
    "h": 9,
    "w": 11,
}
SIZES |= {
    "H": 23,
    "W": 26,
    "l": 8,
    "s": 96,
    "i": 240,
    "x": 240,
    "a": 12,
    "rows": 50,
    "offsets": 32,
    "width": 16,
}


def _drawn(variant):
    draw = PlainDraw(variant)
    axes = {axis for tensor in variant.inputs for axis in tensor.axes if isinstance(axis, str)}
    draw.sizes = {axis: SIZES.get(axis, 3) for axis in axes}
    if variant.op.name == "roi_align_grad":
        draw.sizes |= {"k": 8, "n": 1, "c": 4}
    return drawn_case(draw)


def _with_special(given, value):
    name = given.op.main_input
    return given.with_inputs(**{name: with_one(given.inputs[name].copy(), value)})


def drawn_cases(name, dtype, is_of_use):
    """With labels: each variant with ordinary data, with one special value, and as it is dealt.

    `is_of_use` is given a variant's first case, and says whether to draw more.
    """
    op = CATALOGUE.ops[name].in_dtype(dtype)
    planned = [*plan.variants(op, settings(op=name, backend="torch"))]
    variants = {
        v.id: v
        for v in (
            replace(v, dtype=dtype, inputs=_retyped(v, dtype))
            for v in planned
            if not v.static or op.of_integers
        )
    }
    variants = {name: v for name, v in variants.items() if is_of_use(example_case(v))}
    specials = {"nan": NAN, "inf": INF, "-inf": -INF} if "float32" in op.dtypes else {}
    for label, value in {"plain": None, **specials}.items():
        for variant in variants.values():
            given = _drawn(variant) if value is None else _with_special(_drawn(variant), value)
            yield label, given
    for variant in variants.values():
        if constants := [t.name for t in variant.inputs if op.inputs[t.name].constant]:
            yield "constant", replace(_drawn(variant), layouts=dict.fromkeys(constants, CONSTANT))
    for variant in variants.values():
        dealer = Dealer(0)
        dealt = (drawn_case(DealtDraw(variant, dealer)) for _ in range(96))
        yield from (("generated", given) for given in dealt if given.size >= 60)


def _retyped(variant, dtype):
    def follows(tensor):
        own = variant.op.inputs[tensor.name]
        return tensor.dtype == variant.dtype and (own.real_axes or dtype in (own.dtypes or [dtype]))

    return tuple(replace(t, dtype=dtype) if follows(t) else t for t in variant.inputs)


@functools.cache
def real_cases(name):
    """Of one op, by label and dtype."""
    op = CATALOGUE.ops[name]
    return {
        (label, dtype): _case(op, label, build, attrs, dtype)
        for of, label, build, attrs, *dtypes in TABLE
        if of == name
        for dtype in (dtypes[0] if dtypes else op.dtypes)
    }
