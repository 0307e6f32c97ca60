"""Pools, resizing, scatters, contractions and the other nodes on tensors that the catalogue lacks."""

import numpy as np
import onnx
import pytest

from benchmarks.onnx_cases import unjudged_types
from conformance.frontends.onnx.evaluation import evaluated
from tests.frontends.fused.nodes import normal, pinned
from tests.frontends.long_tail.nodes import named, node
from tests.frontends.test_onnx_nodes import verdict_on
from tests.ops.test_onnx_cases import node_cases

pytestmark = [pytest.mark.slow, pinned]

IMAGE, VOLUME = normal(2, 4, 9, 8), normal(2, 2, 5, 6, 7)
BYTES = (IMAGE * 40 + 128).clip(0, 255).astype(np.uint8)
BOXES = np.float32([[0.5, 1, 13, 15.5], [-2, 3.25, 7, 20], [4, 4, 4.5, 5]])
CUBES = {"kernel_shape": [2, 3, 2], "strides": [2, 1, 3], "pads": [0, 1, 1, 1, 2, 0]}
SQUARES = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
ROI, CHANNELS = np.float32([0.1, -0.2, 0.7, 1.1]), [normal(4, seed=at) for at in range(3)]
PLACES, PIXELS = np.array([[0, 1], [1, -1], [0, 1], [0, 1]]), {"axes": [2, 3]}
RIGHT = [
    node("Conv", VOLUME, normal(4, 1, 2, 3, 2), normal(4), group=2, **CUBES),
    node("ConvTranspose", VOLUME, normal(2, 3, 2, 3, 2), **CUBES),
    node("AveragePool", VOLUME, count_include_pad=1, **CUBES),
    node("MaxPool", VOLUME, outputs="yi", **CUBES),
    node("MaxPool", np.rint(IMAGE), outputs="yi", storage_order=1, ceil_mode=1, **SQUARES),
    node("MaxPool", BYTES, outputs="yi", **SQUARES),
    node("MaxUnpool", normal(1, 2, 2), [[[1, 2], [4, 7]]], kernel_shape=[2], strides=[2]),
    node("LpPool", VOLUME, p=3, **CUBES),
    node("LpPool", IMAGE, **SQUARES),
    node("GlobalLpPool", IMAGE, p=1),
    node("LRN", np.maximum(normal(1, 96, 5, 5, scale=300), 0), size=5),
    node("LRN", IMAGE, size=3, alpha=2.0, beta=0.5, bias=0.1),
    node(
        "Col2Im",
        normal(2, 12, 40),
        [9, 8],
        [3, 2],
        pads=[1, 0, 2, 2],
        strides=[2, 1],
        dilations=[1, 2],
    ),
    node(
        "DeformConv",
        IMAGE,
        normal(6, 4, 3, 3),
        normal(2, 18, 9, 8, scale=2),
        pads=[1] * 4,
        opset=19,
    ),
    node(
        "DeformConv",
        *(IMAGE, normal(6, 2, 2, 2), np.rint(normal(2, 16, 4, 4)), normal(6), normal(2, 8, 4, 4)),
        strides=[2, 2],
        group=2,
        offset_group=2,
        opset=19,
    ),
    node("RoiAlign", IMAGE, BOXES, [0, 1, 1], mode="max", output_height=2, spatial_scale=0.5),
    node("MaxRoiPool", IMAGE, np.insert(BOXES, 0, 1, 1), pooled_shape=[2, 3], spatial_scale=0.5),
    node("GridSample", VOLUME, normal(2, 3, 4, 2, 3, scale=0.6), opset=20),
    node("AffineGrid", normal(2, 2, 3), [2, 1, 30, 41], opset=20),
    node("AffineGrid", normal(1, 3, 4), [1, 1, 4, 5, 6], align_corners=1, opset=20),
    *(
        node("Resize", IMAGE, roi, None, [5, 11], mode=mode, **PIXELS, **attrs)
        for mode in ("nearest", "linear", "cubic")
        for roi, attrs in ((ROI, CROP), (None, {"keep_aspect_ratio_policy": "not_smaller"}))
    ),
    node("Resize", IMAGE, None, None, [4, 3], mode="cubic", antialias=1, **PIXELS),
    node("Upsample", IMAGE, np.float32([1, 1, 1.5, 2]), mode="linear", opset=9),
    node("CenterCropPad", IMAGE, [12, 5], axes=[-2, 3]),
    node("TensorScatter", IMAGE, normal(2, 4, 3, 8), [7, 2], mode="circular", opset=24),
    *(
        node("ScatterND", IMAGE, PLACES, normal(4, 9, 8), reduction=kind)
        for kind in ("add", "mul", "max", "min")
    ),
    node("Unique", np.rint(normal(9, 2) / 2), outputs="yabc", axis=0, sorted=0),
    node("Hardmax", np.rint(IMAGE), axis=1),
    node("Hardmax", IMAGE, axis=2, opset=11),
    node("Shrink", IMAGE, bias=0.25, lambd=0.7),
    node("MeanVarianceNormalization", IMAGE + 1, axes=[1, 2, 3]),
    node("ReduceLogSum", np.abs(IMAGE), axes=[-1], opset=13),
    node("CumProd", IMAGE, 2, exclusive=1, reverse=1, opset=26),
    node("BatchNormalization", IMAGE, *CHANNELS, CHANNELS[0] ** 2, outputs="ymv", training_mode=1),
    *(node("Det", normal(4, size, size)) for size in (1, 3, 8, 24)),
    node("Einsum", normal(8, 30), normal(30, 40), normal(40, 3), equation="ij,jk,kl"),
    node("Einsum", normal(5, 4), normal(4, 6), normal(5, 6), equation="...i,ij,...j->..."),
    node("Einsum", normal(3, 3, 4), normal(4, 2), equation="iij,jk->ki"),
]


@pytest.mark.parametrize(**named(RIGHT))
def test_onnxruntime_conforms_and_a_small_fault_does_not(one):
    one.holds()


def test_a_pool_must_name_a_largest_pixel_in_its_own_channel():
    one = node("MaxPool", IMAGE, outputs="yi", **SQUARES)
    values, places = one.run()
    assert [each[:2] for each in one.symptoms([values, places % 72])] == [(1, "selection")]


def test_a_box_may_pool_the_largest_sample_too():
    one = node(
        "RoiAlign",
        np.ones((1, 1, 2, 2), np.float32),
        np.float32([[0, 0, 2, 2]]),
        [0],
        mode="max",
        sampling_ratio=1,
    )
    verdicts = [one.symptoms([np.float32([[[[value]]]])]) == [] for value in (0.25, 0.5, 1)]
    assert verdicts == [True, False, True]


@pytest.mark.parametrize("sizes", [[2, 4, 13, 5], [2, 7, 20, 8]], ids=["NCHW", "NHWC"])
def test_resized_bytes_may_be_rounded_either_way_and_no_further(sizes):
    one = node("Resize", BYTES, None, None, sizes, mode="linear")
    (found,) = one.run()
    assert one.symptoms([found]) == []
    assert one.symptoms([found - 1])
    assert one.symptoms([found + 2])
    exact = node("Resize", BYTES, None, None, [2, 4, 18, 16])
    assert [bool(exact.symptoms([exact.run()[0] + by])) for by in (0, 1)] == [False, True]


def test_no_later_node_takes_one_rounding_of_resized_bytes_for_the_only_one():
    one, flip = (
        node("Resize", BYTES, None, None, [2, 4, 13, 5], mode="linear"),
        onnx.helper.make_node("Transpose", ["y"], ["z"]),
    )
    with pytest.raises(ValueError, match="several right answers"):
        evaluated([one.proto, flip], one.opset, one.given)


def test_a_chain_of_products_may_be_taken_in_any_order():
    """The first two cancel to 0, which the last two do not."""
    a, c = np.float32([[1, 1]]), normal(50, 20)
    b = normal(1, 50) * np.float32([[1], [-1]]) + normal(2, 50, scale=1e-4)
    one = node("Einsum", a, b, c, equation="ij,jk,kl")
    assert one.symptoms([a @ b @ c]) == one.symptoms([a @ (b @ c)]) == []


def test_the_determinants_of_other_libraries_conform():
    import torch

    for x in (normal(6, 3, 3), normal(3, 20, 20), np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]])):
        for found in (np.linalg.det(x), torch.linalg.det(torch.tensor(x)).numpy()):
            assert node("Det", x).symptoms([np.asarray(found)]) == []


# Each is a fault of onnxruntime's, beside the answer of ONNX's text.
@pytest.mark.parametrize(
    ("one", "true"),
    [
        (
            node(
                "Resize",
                np.float32([[0, 10, 20]]),
                np.float32([0, 0, 1, 0.5]),
                None,
                [1, 3],
                mode="linear",
                **CROP,
            ),
            [[0, 5, 10]],
        ),
        (
            node(
                "Col2Im",
                np.float32([[[1], [2], [3], [4]]]),
                [3, 1, 1],
                [2, 1, 1],
                dilations=[2, 1, 1],
            ),
            np.reshape([1, 0, 2, 3, 0, 4], (1, 2, 3, 1, 1)),
        ),
    ],
    ids=["a crop to the same size", "dilated columns of a volume"],
)
def test_onnxruntime_is_wrong_on(one, true):
    assert one.symptoms(one.run())
    assert one.symptoms([np.float32(true)]) == []


@pytest.mark.parametrize(
    "kind",
    [
        "Adam",
        "Adagrad",
        "Momentum",
        "SwiGLU",
        "GeGLU",
        "LogCumSumExp",
        "GroupedMatMul",
        "LinearAttention",
        "BitCast",
        "TreeEnsemble",
        "Scatter",
    ],
)
def test_onnxs_own_answers_conform(kind):
    """onnxruntime has no kernel for most of these at their last opset."""
    found = {verdict_on(case) for case in node_cases() if case.model.graph.node[0].op_type == kind}
    assert found == {"conforms"}


def test_a_running_logsumexp_of_pytorch_conforms():
    import torch

    for x in (normal(3, 500, scale=4), np.full((1, 500), 3, np.float32)):
        found = torch.logcumsumexp(torch.tensor(x), 1).numpy()
        node("LogCumSumExp", x, axis=1, opset=29).holds([found])


def test_a_function_that_draws_at_random_is_not_judged_by_its_body():
    left = unjudged_types()
    assert ("Bernoulli" in left, "Shrink" in left) == (True, False)


@pytest.mark.parametrize(
    ("one", "reason"),
    [
        (node("LpPool", IMAGE, kernel_shape=[2]), "do not fit 2 axes"),
        (node("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[0, 1]), "must be positive"),
        (node("MaxUnpool", normal(1, 1, 2), [[[1, 9]]], kernel_shape=[2]), "outside its result"),
        (node("LRN", IMAGE, size=0), "size must be positive"),
        (node("Col2Im", normal(2, 5, 9), [4, 4], [2, 2]), "input must be (N, C·4, 9)"),
        (node("DeformConv", IMAGE, normal(6, 4, 3, 3), IMAGE, opset=19), "offset must have shape"),
        (node("AffineGrid", normal(2, 2, 2), [2, 1, 3, 3], opset=20), "theta must have shape"),
        (node("Resize", IMAGE, None, None, [4, 3]), "either 4 scales or 4 sizes"),
        (node("Resize", IMAGE, ROI, None, [2, 4, 4, 3], **CROP), "8 ends in roi"),
        (node("TensorScatter", IMAGE, IMAGE[:, :, :3], [7, 2], opset=24), "outside its cache"),
        (node("ScatterND", IMAGE, PLACES + 3, normal(4, 9, 8), reduction="add"), "lies outside"),
        (node("Einsum", normal(2, 3), equation="ii"), "repeated label"),
        (node("Einsum", normal(2, 3), normal(4, 2), equation="ij,jk"), "has sizes"),
        (node("Det", normal(2, 3)), "square matrices"),
        (node("Unique", np.float32([np.nan])), "whether NaN equals NaN"),
        (node("BitCast", IMAGE, to=onnx.TensorProto.INT64, opset=26), "numbers of bits"),
    ],
    ids=range(16),
)
def test_a_malformed_node_gets_a_reason(one, reason):
    assert reason in one.refusal()
