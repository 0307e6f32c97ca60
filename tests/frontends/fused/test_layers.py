"""onnxruntime's fused activations, products, norms and embeddings."""

import itertools

import numpy as np
import pytest

from tests.frontends.fused.nodes import node, normal, session_of
from tests.small_models import model

pytestmark = pytest.mark.slow

X, SKIP = normal(2, 5, 48), normal(2, 5, 48, seed=1)
TAME = X / 4  # The ledger has onnxruntime's small sigmoids.
GAMMA, BETA, BIAS = (normal(48, seed=seed) for seed in range(3))
IMAGE, FILTERS = normal(2, 4, 7, 6), normal(6, 2, 3, 3, scale=0.2)
IDS = np.int32([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
TABLES = normal(10, 48), normal(8, 48), normal(2, 48)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("kind", "inputs", "attrs"),
    [
        ("Gelu", [X], {}),
        ("BiasGelu", [X, BIAS], {}),
        ("FastGelu", [X], {}),
        ("FastGelu", [X, BIAS], {}),
        ("QuickGelu", [TAME], {}),
        ("QuickGelu", [TAME], {"alpha": 1.0}),
        ("QuickGelu", [TAME], {"alpha": -0.5}),
        ("TransposeMatMul", [X, SKIP], {"transB": 1, "alpha": 0.3}),
        ("FusedMatMul", [X, BIAS], {"transB": 1}),
    ],
)
def test_an_activation_or_a_product_conforms(kind, inputs, attrs, dtype):
    node(kind, *(each.astype(dtype) for each in inputs), **attrs).holds()


def test_the_two_gelus_are_told_apart():
    assert node("Gelu", X).symptoms(node("FastGelu", X).run())
    assert node("FastGelu", X).symptoms(node("Gelu", X).run())


def test_every_transpose_of_a_product():
    a, b = normal(3, 3, 3, 3), normal(3, 3, 3, 3, seed=1)
    for flags in itertools.product((0, 1), repeat=4):
        attrs = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags, strict=True))
        node("FusedMatMul", a, b, alpha=0.125, **attrs).holds()


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Tanh", "Sigmoid", "Softsign", "Softplus")),
        *((name, {"alpha": 0.3}) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")),
        *(
            (name, {"alpha": 0.3, "beta": 0.6})
            for name in ("HardSigmoid", "ScaledTanh", "ParametricSoftplus")
        ),
        ("Selu", {"alpha": 1.5, "gamma": 1.1}),
    ],
)
def test_each_activation_of_a_gemm(activation, parameters):
    attrs = {f"activation_{name}": value for name, value in parameters.items()}
    inputs = X[0], normal(7, 48, scale=0.2), normal(7)
    node(
        "FusedGemm", *inputs, transB=1, alpha=0.5, beta=0.7, activation=activation, **attrs
    ).holds()


@pytest.mark.parametrize("z", [None, normal(2, 6, 4, 6)], ids=["plain", "residual"])
@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, None) for name in (None, "Relu", "Tanh", "Sigmoid")),
        ("HardSwish", None),
        ("LeakyRelu", [0.1]),
        ("Clip", [-0.5, 0.75]),
        ("HardSigmoid", [0.2, 0.4]),
    ],
)
def test_each_activation_of_a_convolution(activation, parameters, z):
    attrs = {"activation": activation, "activation_params": parameters, "group": 2}
    inputs = IMAGE, FILTERS, normal(6, scale=0.2), z
    node("FusedConv", *inputs, pads=[1, 0, 1, 2], strides=[2, 1], **attrs).holds()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("outputs", ["y", "y--s", "ymds"])
def test_the_norms_with_a_skip(outputs, dtype):
    x, skip, gamma, beta, bias = (each.astype(dtype) for each in (X, SKIP, GAMMA, BETA, BIAS))
    for kind, inputs in [
        ("SkipLayerNormalization", (x, skip, gamma)),
        ("SkipLayerNormalization", (x, skip[0], gamma, beta, bias)),
        ("SkipSimplifiedLayerNormalization", (x, skip[:1], gamma, bias)),
        ("SkipSimplifiedLayerNormalization", (x[0], skip[0], gamma)),
    ]:
        node(kind, *inputs, outputs=outputs, epsilon=0.01).holds()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("axis", [-1, 1])
def test_the_norms_that_onnxruntime_writes_in_onnxs_domain(axis, dtype):
    x, scale = X.astype(dtype), normal(*X.shape[axis:], dtype=dtype)
    own = {"domain": "", "opset": 14, "axis": axis}
    node("SimplifiedLayerNormalization", x, scale, outputs="yd", **own).holds()
    node("LayerNormalization", x, scale, scale, outputs="ymd", **own).holds()


def test_a_default_epsilon_is_the_schemas():
    faint = X * np.float32(1e-6)
    node("SkipLayerNormalization", faint, faint, GAMMA).holds()
    node("SimplifiedLayerNormalization", faint, GAMMA, domain="").holds()


@pytest.mark.parametrize("positions", [None, IDS[:1], IDS % 8])
@pytest.mark.parametrize("mask", [None, np.int32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])])
def test_an_embedding_layer(mask, positions):
    kind, rest = "EmbedLayerNormalization", (GAMMA, BETA, mask, positions)
    node(kind, IDS, IDS % 2, *TABLES, *rest, outputs="yms").holds()
    node(kind, IDS, None, *TABLES[:2], None, *rest, outputs="ym").holds()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("has_segments", [True, False])
def test_a_quantized_embedding_layer(has_segments, dtype):
    codes = [(each * 40).astype(np.int64).astype(dtype) for each in (*TABLES, GAMMA, BETA)]
    scales, zeros = [*np.float32([0.01, 0.02, 0.03, 0.04, 0.05])], [*dtype([100, 7, 0, 50, 120])]
    if not has_segments:
        codes[2] = scales[2] = zeros[2] = None
    inputs = IDS, IDS % 2 if has_segments else None, *codes, np.int32(IDS > 2), *scales, *zeros
    node("QEmbedLayerNormalization", *inputs, outputs="ym").holds()


def test_a_wrong_length_of_a_sequence_is_caught():
    inputs = IDS, IDS % 2, *TABLES, GAMMA, BETA, np.int32(IDS > 0)
    layer = node("EmbedLayerNormalization", *inputs, outputs="ym")
    found, lengths = layer.run()
    assert layer.symptoms([found, lengths - 1])


GROUP_NORM = "GroupNormalization<num_groups = 2>"
NHWC, NCHW = "Transpose<perm = [0, 2, 3, 1]>", "Transpose<perm = [0, 3, 1, 2]>"
SPELLED_OUT = {
    "BiasAdd": ([X, BIAS, SKIP], {}, "y = Sum(x0, x1, x2)"),
    "BiasSplitGelu": (
        [X, BIAS],
        {},
        "s = Add(x0, x1) a, b = Split<axis = 2, num_outputs = 2>(s) g = Gelu(b) y = Mul(a, g)",
    ),
    "GemmFastGelu": (
        [X, normal(48, 48, scale=0.1), BIAS],
        {},
        'p = MatMul(x0, x1) s = Add(p, x2) y = Gelu<approximate = "tanh">(s)',
    ),
    "FusedMatMulActivation": (
        [X, SKIP.mT],
        {"activation": "LeakyRelu", "activation_alpha": 0.25},
        "p = MatMul(x0, x1) y = LeakyRelu<alpha = 0.25>(p)",
    ),
    "BiasSoftmax inner": (
        [X, SKIP[:, :1]],
        {"axis": 2, "is_inner_broadcast": 1},
        "s = Add(x0, x1) y = Softmax(s)",
    ),
    "BiasSoftmax outer": (
        [X, SKIP[:1]],
        {"axis": 2, "is_inner_broadcast": 0},
        "s = Add(x0, x1) y = Softmax(s)",
    ),
    "GroupNorm": (
        [IMAGE, GAMMA[:4], BETA[:4]],
        {"groups": 2, "activation": 1, "channels_last": 0},
        f"n = {GROUP_NORM}(x0, x1, x2) g = Sigmoid(n) y = Mul(n, g)",
    ),
    "SkipGroupNorm": (
        [IMAGE, GAMMA[:6], BETA[:6], normal(2, 1, 1, 6), BIAS[:6]],
        {"groups": 2, "activation": 0},
        f"s = Sum(x0, x3, x4) t = {NCHW}(s) n = {GROUP_NORM}(t, x1, x2) y = {NHWC}(n)",
    ),
    "NhwcConv": (
        [IMAGE, normal(5, 2, 3, 6)],
        {},
        f"a = {NCHW}(x0) b = {NCHW}(x1) c = Conv(a, b) y = {NHWC}(c)",
    ),
}


@pytest.mark.parametrize("name", SPELLED_OUT)
def test_a_node_without_a_cpu_kernel_means_the_nodes_that_it_replaces(name):
    inputs, attrs, body = SPELLED_OUT[name]
    fused = node(name.split()[0], *inputs, **attrs)
    declared = ", ".join(f"float{list(x.shape)} {name}" for name, x in fused.given.items())
    plain = model(f"({declared}) => (y)", body, 21)
    fused.holds(session_of(plain).run(None, fused.given))


@pytest.mark.parametrize(
    ("malformed", "why"),
    [
        (node("Gelu", X, approximate="tanh"), "we do not know its attribute approximate"),
        (node("Gelu", X, X), "it has more than the 1 inputs that we know"),
        (node("BiasGelu", X), "it lacks the input B"),
        (node("BiasGelu", X, BIAS[:5]), "bias must have shape (48,), not (5,)"),
        (node("BiasGelu", X, IDS), "B must hold reals"),
        (node("GroupNorm", IMAGE, GAMMA, BETA, groups=2), "it lacks the attribute activation"),
        (node("FusedGemm", X[0], X[0].T, activation="Cube"), "we do not know its activation Cube"),
        (node("FusedGemm", X[0], X[0].T, activation="Elu"), "its activation Elu takes alpha"),
        (node("FusedConv", IMAGE, FILTERS, group=2, activation="Clip"), "must have 2 entries"),
        (node("SkipLayerNormalization", X, SKIP[:, :2], GAMMA), "skip of shape (2, 2, 48)"),
        (node("SkipLayerNormalization", X, SKIP, GAMMA, epsilon=-1.0), "eps must lie in"),
        (
            node("EmbedLayerNormalization", IDS + 1, IDS % 2, *TABLES, GAMMA, BETA),
            "an id is not in word_embedding",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_malformed_node_is_refused_in_our_words(malformed, why):
    assert why in malformed.refusal()
