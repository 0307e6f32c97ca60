"""The attention nodes of onnxruntime and of ONNX, and their rotary embeddings."""

import numpy as np
import pytest

from reference.shared import attention
from tests.frontends.fused.nodes import node, normal
from tests.frontends.test_onnx_nodes import verdict_on
from tests.ops.test_onnx_cases import node_cases

pytestmark = pytest.mark.slow

X, WEIGHTS, BIAS = normal(2, 5, 24), normal(24, 96, scale=0.3), normal(96, scale=0.3)
Q, K, V = (normal(2, 5, 32, seed=seed) for seed in range(3))
PAST = normal(2, 2, 4, 3, 8)
ANGLES = normal(40, 8, scale=3)
COS, SIN = np.cos(ANGLES), np.sin(ANGLES)


def masks(keys):
    raw = np.int32(normal(2, 5, keys) > -0.5)
    return {
        "none": None,
        "ends": np.int32([keys, 2]),
        "ends and starts": np.int32([keys, 4, 2, 1]),
        "nothing left": np.int32([keys, 0]),
        "of keys": raw[:, 0],
        "of pairs": raw,
    }


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", masks(5))
def test_each_mask(mask, unidirectional):
    attrs = {"num_heads": 4, "unidirectional": unidirectional}
    node("Attention", X, WEIGHTS, BIAS, masks(5)[mask], **attrs).holds()
    node("Attention", X, WEIGHTS, BIAS, masks(8)[mask], PAST, outputs="yp", **attrs).holds()
    if mask != "ends and starts":
        inputs = Q, K, V, BIAS, masks(8)[mask], normal(1, 4, 5, 8), *PAST
        node("MultiHeadAttention", *inputs, outputs="ykvs", **attrs).holds()


@pytest.mark.parametrize(
    "attrs",
    [
        {"qkv_hidden_sizes": [24, 24, 48]},
        {"scale": 0.7},
        {"mask_filter_value": -1.5},
        {"mask_filter_value": float(np.finfo(np.float32).min)},
    ],
    ids=str,
)
def test_each_attribute_of_self_attention(attrs):
    inputs = X, WEIGHTS, BIAS, masks(5)["ends"], None, normal(2, 1, 5, 5)
    layer = node("Attention", *inputs, num_heads=4, **attrs)
    layer.holds()
    if attrs.get("mask_filter_value", 0) > -1e4:
        assert layer.symptoms(node("Attention", *inputs, num_heads=4).run())


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("columns", [(), (96,)], ids=["by tensor", "by column"])
def test_quantized_attention(columns, dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 128, X.shape, np.uint8)  # No pair of products then leaves 16 bits.
    weight, zero = (rng.integers(0, 256, s, np.uint8).view(dtype) for s in (WEIGHTS.shape, columns))
    scales = np.float32(0.02), rng.uniform(0.002, 0.004, columns).astype(np.float32)
    inputs = x, weight, BIAS, *scales, masks(8)["ends"], np.uint8(60), zero, PAST
    node("QAttention", *inputs, num_heads=4, unidirectional=1, outputs="yp").holds()
    node("QAttention", *inputs[:5], num_heads=4, scale=0.01).holds()


def test_float32s_lowest_number_masks_in_float16_too():
    inputs = (each.astype(np.float16) for each in (X, WEIGHTS, BIAS))
    node("Attention", *inputs, masks(5)["ends"], num_heads=4, mask_filter_value=-3e38).holds()


def test_a_query_that_sees_no_key_may_give_anything():
    bias = normal(2, 1, 5, 5)
    bias[0, 0, 2] = -np.inf
    layer = node("MultiHeadAttention", Q, K, V, None, None, bias, num_heads=4)
    (found,) = layer.run()
    found[0, 2] = 7
    assert layer.symptoms([found]) == []
    found[0, 1] = 7
    assert layer.symptoms([found])
    blind = node("MultiHeadAttention", Q, K, V, None, None, bias[:1, :, 2:3], num_heads=4)
    assert blind.refusal() == "no query sees a key"


def test_a_mask_as_large_as_any_sequence_is_read_at_the_querys_place():
    whole = np.int32(normal(2, 1, 10, 10) > -0.5)
    outputs = node(
        "Attention", X, WEIGHTS, BIAS, whole[:, 0, 3:8, :8], PAST, num_heads=4, outputs="yp"
    ).run()
    node("Attention", X, WEIGHTS, BIAS, whole, PAST, num_heads=4, outputs="yp").holds(outputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("bias", [None, BIAS], ids=["plain", "biased"])
def test_cross_attention(bias, dtype):
    for inputs in [(Q[:, :3], K, V, bias), (Q, *PAST, bias), (Q[:, :1], *PAST, bias)]:
        typed = (each if each is None else each.astype(dtype) for each in inputs)
        node("MultiHeadAttention", *typed, num_heads=4).holds()


def test_packed_operands_are_those_of_the_plain_form():
    outputs = node("MultiHeadAttention", Q, K, V, BIAS, num_heads=4).run()
    packed = np.stack([each.reshape(2, 5, 4, 8) for each in (Q, K, V)], 3)
    node("MultiHeadAttention", packed, None, None, BIAS, num_heads=4).holds(outputs)
    node("MultiHeadAttention", Q, packed[:, :, :, 1:], None, BIAS, num_heads=4).holds(outputs)


@pytest.mark.parametrize("width", [1, 2])
def test_a_step_of_a_beam_search(width):
    step, buffers = [each[:, :1] for each in (Q, K, V)], normal(2, 2, 4, 9, 8)
    beams = np.int32(normal(2 // width, width, 9) > 0) * (width - 1)
    length, attrs = np.int32([6]), {"num_heads": 4, "outputs": "ykv"}
    node("MultiHeadAttention", *step, BIAS, None, None, *buffers, length, beams, **attrs).holds()
    inputs = *step, None, None, *buffers, length, np.int32([width]), beams, BIAS
    node("DecoderMaskedMultiHeadAttention", *inputs, past_present_share_buffer=1, **attrs).holds()


def test_a_decoders_step_over_the_encoders_keys():
    inputs = Q[:, :1], *PAST, masks(3)["of keys"]
    attrs = {"num_heads": 4, "output_qk": 1, "outputs": "y--s"}
    node("DecoderMaskedMultiHeadAttention", *inputs, **attrs).holds()


def grouped(
    lengths, queries, stored=0, more=(), packed=False, dtype=np.float32, total=None, **attrs
):
    """4 heads of 16 over 2, for sequences of these lengths after the step. `more` has further inputs."""
    batch = len(lengths)
    q, k, v = (normal(batch, queries, n, seed=at) for at, n in enumerate((64, 32, 32)))
    inputs = [np.concatenate((q, k, v), -1), None, None] if packed else [q, k, v]
    inputs += [*normal(2, batch, 2, stored, 16)] if stored else [None, None]
    inputs += [np.int32(lengths) - 1, np.int32(total or max(lengths))]
    inputs += [dict(more).get(at) for at in range(7, max(more, default=0) + 1)]
    typed = (x.astype(dtype) if x is not None and x.dtype.kind == "f" else x for x in inputs)
    attrs = {"num_heads": 4, "kv_num_heads": 2, "outputs": "ykv"} | attrs
    return node("GroupQueryAttention", *typed, **attrs)


STEPS = {
    "prompt": ([6, 6], 6, 0),
    "padded prompt": ([6, 2], 6, 0),
    "prompt in a buffer": ([6, 4], 6, 30),
    "token": ([8, 8], 1, 7),
    "tokens in a buffer": ([9, 3], 1, 30),
    "chunk": ([9], 4, 5),
}
ROTARY = {7: COS, 8: SIN}
VARIANTS = {
    "plain": {},
    "packed": {"packed": True, "scale": 0.4},
    "rotary": {"more": ROTARY, "do_rotary": 1},
    "interleaved": {"more": ROTARY, "do_rotary": 1, "rotary_interleaved": 1, "packed": True},
    "window": {"local_window_size": 3},
    "softcap": {"softcap": 1.5},
    "smooth": {"smooth_softmax": 1},
    "sink": {"more": {11: normal(4)}},
    "scores": {"qk_output": 1, "outputs": "ykvs", "softcap": 2.0},
    "weights": {"qk_output": 2, "outputs": "ykvs", "local_window_size": 4},
    "bidirectional": {"causal": 0},
    "float16": {"more": ROTARY, "do_rotary": 1, "dtype": np.float16},
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("step", STEPS)
def test_grouped_query_attention(step, variant):
    grouped(*STEPS[step], **VARIANTS[variant]).holds()


@pytest.mark.parametrize("step", STEPS)
def test_its_positions_and_its_bias(step):
    lengths, queries, _ = STEPS[step]
    positions = np.random.default_rng(0).integers(0, 30, (len(lengths), queries))
    grouped(*STEPS[step], more=ROTARY | {9: positions}, do_rotary=1).holds()
    grouped(*STEPS[step], more={10: normal(1, 4, queries, max(lengths))}).holds()


@pytest.mark.parametrize("valid", [[4, 2], [0, 3]])
def test_its_padded_chunks(valid):
    more = ROTARY | {16: np.int32(valid)}
    grouped([9, 5], 4, 16, more, total=16, do_rotary=1, local_window_size=4).holds()


@pytest.mark.parametrize(("lengths", "queries"), [([9], 9), ([4, 7], 1), ([13, 10], 1), ([20], 8)])
def test_its_sliding_cache(lengths, queries):
    more = ROTARY | {10: normal(1, 1, queries, max(lengths))}
    attrs = {"local_window_size": 4, "sliding_window_cache": 1, "do_rotary": 1}
    grouped(lengths, queries, 6, more, **attrs).holds()


def test_its_norms_are_those_of_each_head():
    weights = normal(2, 16)
    fused = grouped([6], 6, more={14: weights[0], 15: weights[1]}, k_norm_epsilon=0.5)
    plain = grouped([6], 6)
    for name, weight, epsilon in zip(("x0", "x1"), weights, (1e-6, 0.5), strict=True):
        heads = plain.given[name].reshape(-1, 16)
        norm = node("SimplifiedLayerNormalization", heads, weight, domain="", epsilon=epsilon)
        plain.given[name] = norm.run()[0].reshape(1, 6, -1)
    fused.holds(plain.run())


def test_only_what_the_schema_leaves_open_may_hold_anything():
    layer = grouped([6, 2], 6, 30)
    layer.given["x3"][:] = np.nan
    y, k, v = layer.run()
    y[1, 2:], k[0, :, 6:], v[1, :, 2:] = np.nan, 1e30, -np.inf
    assert layer.symptoms([y, k, v]) == []
    y[1, 1, 0], k[0, 0, 5, 0], v[1, 0, 1, 0] = 0, 0, 0
    assert [output for output, *_ in layer.symptoms([y, k, v])] == [0, 1, 2]


def test_blocks_of_scores_give_what_the_whole_does(monkeypatch):
    more = {10: normal(2, 1, 6, 6), 11: normal(4)}
    monkeypatch.setattr(attention, "_MOST_SCORES", 20)
    grouped([6, 6], 6, more=more, qk_output=2, outputs="ykvs").holds()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [np.int64([7]), np.arange(10).reshape(2, 5)[:, ::-1]])
def test_a_rotary_embedding(positions, interleaved, dtype):
    x, rest = Q.astype(dtype), (positions, COS.astype(dtype), SIN.astype(dtype))
    attrs = {"interleaved": interleaved}
    node("RotaryEmbedding", x, *rest, **attrs).holds()
    node("RotaryEmbedding", x.reshape(2, 2, 5, 16), *rest, **attrs).holds()
    node("RotaryEmbedding", x, *rest, num_heads=1, rotary_embedding_dim=16, **attrs).holds()


@pytest.mark.parametrize("kind", ["Attention", "RotaryEmbedding"])
def test_all_of_onnxs_own_cases_conform(kind):
    cases = [each for each in node_cases() if each.model.graph.node[0].op_type == kind]
    found = {each.name: verdict_on(each) for each in cases}
    assert len(found) > 5
    assert {name: verdict for name, verdict in found.items() if verdict != "conforms"} == {}


@pytest.mark.parametrize(
    ("malformed", "why"),
    [
        (node("Attention", X, WEIGHTS, BIAS), "it lacks the attribute num_heads"),
        (node("Attention", X, WEIGHTS, BIAS, num_heads=5), "5 heads do not divide the 32 features"),
        (node("Attention", X, WEIGHTS, num_heads=4, qkv_hidden_sizes=[8, 8]), "do not make 96"),
        (node("Attention", X, WEIGHTS, num_heads=4, do_rotary=1), "its rotation's angles"),
        (node("Attention", X, WEIGHTS, BIAS, np.int32([1] * 3), num_heads=4), "2 or 4 entries"),
        (
            node("Attention", X, WEIGHTS, BIAS, masks(6)["of keys"], num_heads=4),
            "the mask of shape",
        ),
        (node("Attention", X, WEIGHTS, BIAS, None, PAST, num_heads=2), "past_key must have shape"),
        (node("MultiHeadAttention", Q, K, V, BIAS[:5], num_heads=4), "bias must have shape (96,)"),
        (grouped([9], 1, 5), "more past tokens than the 5 of past_key"),
        (grouped([9], 1, 9, total=4), "seqlens_k must lie in [0, 4)"),
        (grouped([6], 6, do_rotary=1), "do_rotary needs cos_cache"),
        (grouped([6], 6, softcap=-1.0), "softcap must lie in"),
        (grouped([6], 6, k_quant_type="PER_TENSOR"), "its cache is quantized"),
        (node("RotaryEmbedding", Q, np.int64([38]), COS, SIN), "not among the 40 of cos_cache"),
        (node("Attention", Q, K, V, domain="", opset=23), "do not divide the 32 features of Q"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_malformed_node_is_refused_in_our_words(malformed, why):
    assert why in malformed.refusal()
