"""Generated inputs fit a decoder with a cache, however its exporter named the axes."""

import numpy as np
import onnx
import pytest

from conformance.backends.onnx.ort import onnxruntime
from conformance.model.graph.reading import graph_of
from conformance.model.inputs import generated_inputs
from tests.small_models import checker, model

RNG = np.random.default_rng(0)
WEIGHTS = {
    "words": RNG.normal(0, 1, (50, 32)),
    "places": RNG.normal(0, 1, (200, 32)),
    "mix": RNG.normal(0, 0.2, (32, 32)),
    "packing": RNG.normal(0, 0.2, (32, 64)),
    "heads": [0, 0, 2, 16],
    "one_token": [0, 1, 2, 16],
    "middle": [1, 2],
    "second": [1],
    "one": 1,
    "shut": -1e4,
    "zero": 0.0,
}
# Like an export, it takes as many of the mask's columns as there are keys, and ignores any others.
BODY = """
    w = Gather(words, ids) p = Gather(places, position_ids) x = Add(w, p) h = MatMul(x, mix)
    r = Reshape(h, {heads}) q = Transpose<perm = [0, 2, 1, 3]>(r)
    keys = Concat<axis = -2>(k0, q) values = Concat<axis = 2>(v0, q)
    t = Transpose<perm = [0, 1, 3, 2]>(keys) s = MatMul(q, t)
    size = Shape(keys) two = Add(one, one) n = Gather(size, two) first = Sub(one, one)
    columns = Range(first, n, one) seen = Gather<axis = 1>({mask}, columns)
    wide = Unsqueeze(seen, middle) keep = Cast<to = 9>(wide) bias = Where(keep, zero, shut)
    masked = Add(s, bias) a = Softmax(masked) y = MatMul(a, values)
"""
ENDS = "=> (float[?, ?, ?, ?] y, float[?, ?, ?, ?] keys, float[?, ?, ?, ?] values)"


def named(proto, **axes):
    """ONNX's text has no way to write every name."""
    for value in proto.graph.input:
        for axis in value.type.tensor_type.shape.dim:
            if axis.dim_param in axes:
                axis.dim_param = axes[axis.dim_param]
    return proto


def weighted(signature, body, opset=20):
    return model(signature, body, opset, **{n: w for n, w in WEIGHTS.items() if n in body})


def decoder(total="total", cache="b, 2, past, 16", ids="b, new", positions=None, **parts):
    parts = {"mask": "attention_mask", "heads": "heads"} | parts
    signature = f"""(int64[{ids}] ids, int64[{ids[0]}, total] {parts["mask"]},
        int64[{positions or ids}] position_ids, float[{cache}] k0, float[{cache}] v0) {ENDS}"""
    return named(weighted(signature, BODY.format(**parts)), total=total)


def grouped():
    """As onnxruntime-genai writes it: the mask's sum is the length, and the head size is left open."""
    return weighted(
        f"""(int64[b, new] ids, int64[b, total] attention_mask, float[b, 1, past, size] k0,
        float[b, 1, past, size] v0) {ENDS.replace("?, ?] y", "?] y")}""",
        """x = Gather(words, ids) qkv = MatMul(x, packing)
        sum = ReduceSum<keepdims = 0>(attention_mask, second) last = Sub(sum, one)
        lengths = Cast<to = 6>(last) shape = Shape(attention_mask) n = Gather(shape, one)
        all = Cast<to = 6>(n)
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
            qkv, , , k0, v0, lengths, all)""",
    )


def merged(**axes):
    """As optimum writes it: one branch for the first step, and one for the others."""
    proto, later = decoder("past + new", **axes), decoder().graph
    first = onnx.parser.parse_graph(
        f"""first () {ENDS} {{ w = Gather(words, ids) r = Reshape(w, heads)
        keys = Transpose<perm = [0, 2, 1, 3]>(r) values = Identity(keys) y = Tanh(keys) }}"""
    )
    later.ClearField("input"), later.ClearField("initializer")
    for each in proto.graph.output:
        each.name += "_taken"
    outputs = [each.name for each in proto.graph.output]
    choice = onnx.helper.make_node(
        "If", ["use_cache_branch"], outputs, then_branch=later, else_branch=first
    )
    proto.graph.ClearField("node")
    proto.graph.node.append(choice)
    proto.graph.input.append(onnx.helper.make_tensor_value_info("use_cache_branch", 9, [1]))
    return proto


DECODERS = {
    "a name for the total": decoder(),
    "a sum": decoder("past + new"),
    "the tokens' name for the total": decoder("new"),
    "the past's name for the total": decoder("past"),
    "no names": decoder("", "?, 2, ?, 16", "?, ?"),
    "no sizes": decoder("", "?, ?, ?, ?", "?, ?"),
    "a mask that is not called so": decoder("s7", mask="args_1"),
    "positions without a batch": decoder(positions="s9"),
    "grouped": grouped(),
    "merged": merged(),
}


def drawn(proto, *options):
    """The runtime takes them."""
    inputs = generated_inputs(graph_of(proto.SerializeToString()), options, 0)
    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level = 4
    y, *_ = onnxruntime.InferenceSession(proto.SerializeToString(), quiet).run(None, inputs)
    assert np.isfinite(y).all()
    return inputs


def lengths(inputs):
    """Past, new and total."""
    mask = inputs.get("attention_mask", inputs.get("args_1"))
    return inputs["k0"].shape[-2], inputs["ids"].shape[1], mask.shape[1]


@pytest.mark.parametrize("past", [None, 0, 100])
@pytest.mark.parametrize("name", DECODERS)
def test_the_cache_the_mask_and_the_positions_agree(name, past):
    heads = 1 if name == "grouped" else 2
    inputs = drawn(DECODERS[name], *[f"k0=1x{heads}x{past}x16"] * (past is not None))
    past = 16 if past is None else past
    assert lengths(inputs) == (past, 16, past + 16)
    assert inputs["v0"].shape == (1, heads, past, 16)
    assert inputs.get("attention_mask", np.ones(1)).all()
    assert len(np.unique(inputs["ids"])) > 8
    if name != "grouped":
        assert inputs["position_ids"].ravel().tolist() == [*range(past, past + 16)]
    if name == "merged":
        assert inputs["use_cache_branch"].tolist() == [past > 0]


@pytest.mark.parametrize(
    ("proto", "options", "expected"),
    [
        (decoder(), ["past=0"], (0, 16, 16)),
        (decoder(), ["past=100", "new=3"], (100, 3, 103)),
        (decoder(), ["total=40"], (24, 16, 40)),
        (decoder(), ["attention_mask=1x7"], (3, 4, 7)),
        (decoder(), ["total=40", "past=39"], (39, 1, 40)),
        (decoder("past + 1"), [], (16, 1, 17)),
        (decoder("past + 1"), ["past=0"], (0, 1, 1)),
        (decoder("past + 1"), ["new=5"], (16, 5, 21)),  # Such files often take more.
        (decoder("past + new"), ["past + new=50"], (34, 16, 50)),
        (decoder(heads="one_token"), ["past=30"], (30, 1, 31)),
        (decoder(ids="b, 1"), [], (16, 1, 17)),
        (decoder(cache="b, 2, 1, 16"), [], (1, 16, 17)),
        (decoder("", "?, 2, ?, 16", "?, ?"), ["ids=3x5"], (16, 5, 21)),
        (grouped(), ["b=2"], (16, 1, 17)),
        (grouped(), ["b=2", "past=0"], (0, 16, 16)),
    ],
)
def test_the_lengths_follow_from_those_that_are_said(proto, options, expected):
    assert lengths(drawn(proto, *options)) == expected


def test_sizes_are_fitted_inside_the_branch_that_uses_the_cache():
    inputs = drawn(merged(cache="?, ?, ?, ?"))
    assert (inputs["use_cache_branch"].item(), inputs["v0"].shape) == (True, (1, 2, 16, 16))


def test_an_encoders_cache_does_not_grow_and_goes_with_its_own_mask():
    crossing = """t2 = Transpose<perm = [0, 1, 3, 2]>(past_encoder_key) s2 = MatMul(own, t2)
        wide2 = Unsqueeze(encoder_attention_mask, middle) real = Cast<to = 1>(wide2) y = Mul(s2, real)"""
    proto = weighted(
        f"""(int64[b, heard] encoder_attention_mask, int64[b, new] ids, int64[b, total] attention_mask,
        int64[b, new] position_ids, float[b, 2, past, 16] k0, float[b, 2, past, 16] v0,
        float[b, 2, heard_out, 16] past_encoder_key) {ENDS}""",
        BODY.format(mask="attention_mask", heads="heads").replace("y =", "own =") + crossing,
    )
    inputs = drawn(proto, "heard=40", "past=5")
    assert (lengths(inputs), inputs["past_encoder_key"].shape) == ((5, 16, 21), (1, 2, 40, 16))


def test_keys_and_values_may_come_stacked():
    proto = weighted(
        f"""(int64[b, new] ids, int64[b, total] attention_mask, int64[b, new] position_ids,
        float[2, b, ?, past, ?] past_0) {ENDS}""",
        "none = Sub(one, one) k0 = Gather(past_0, none) v0 = Gather(past_0, one)"
        + BODY.format(mask="attention_mask", heads="heads"),
    )
    inputs = drawn(proto, "past=7")
    assert (inputs["past_0"].shape, inputs["attention_mask"].shape) == ((2, 1, 2, 7, 16), (1, 23))


def test_lengths_that_are_inputs_agree_with_the_cache():
    proto = weighted(
        f"""(int64[b, new] ids, float[b, 1, past, 16] k0, float[b, 1, past, 16] v0, int32[b] seqlens_k,
        int32 total_sequence_length) {ENDS.replace("?, ?] y", "?] y")}""",
        """x = Gather(words, ids) qkv = MatMul(x, packing)
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
            qkv, , , k0, v0, seqlens_k, total_sequence_length)""",
    )
    inputs = drawn(proto, "past=9")
    assert (inputs["seqlens_k"].tolist(), inputs["total_sequence_length"]) == ([24], 25)


def test_layers_may_differ_in_the_head_size_that_one_name_stands_for():
    proto = weighted(
        """(int64[b, new] ids, float[b, 2, past, size] past_0, float[b, 2, past, size] past_1,
        float[b, 2, past, size] past_2) => (float[?, ?, ?, ?] y, float[?, ?, ?, ?] z)""",
        """x = Gather(words, ids) h = MatMul(x, packing)
        cut = Constant<value_ints = [0, 0, 2, 32]>() r = Reshape(h, cut) q = Transpose<perm = [0, 2, 1, 3]>(r)
        a = Concat<axis = 2>(past_0, q) twice = Concat<axis = 3>(q, q) z = Concat<axis = 2>(past_1, twice)
        c = Concat<axis = 2>(past_2, q) y = Add(a, c)""",
    )
    assert [each.shape[-1] for each in drawn(proto).values()] == [16, 32, 64, 32]


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("2*n", [], (16, 32)),
        ("2*n + 1", ["n=5"], (5, 11)),
        ("2*n + 1", ["z=1x21"], (10, 21)),
        ("n - 1", [], (16, 15)),
        ("Max(1, floor(n/3))", [], (16, 5)),
        ("(n//4)", ["n=40"], (40, 10)),
        ("n-frames", ["n=5"], (5, 16)),  # Only a name.
        ("n // 0", ["n=5"], (5, 16)),
        ("n**n**n", ["n=99"], (99, 16)),
        ("print(n)", ["n=5"], (5, 16)),
    ],
)
def test_an_axis_may_be_a_formula_of_others(formula, options, expected):
    proto = model("(float[1, n] x, float[1, m] z) => (float[1, ?] y)", "y = Concat<axis = 1>(x, z)")
    inputs = drawn(named(proto, m=formula), *options)
    assert (inputs["x"].shape[1], inputs["z"].shape[1]) == expected


def test_an_axis_that_a_weight_decides_gets_its_size():
    proto = weighted("(float[b, n, width] x) => (float[?, ?, ?] y)", "y = MatMul(x, mix)")
    assert drawn(proto)["x"].shape == (1, 16, 32)


def test_a_voice_gets_its_lengths_and_scales_and_is_tried_past_its_noise():
    proto = weighted(
        "(int64[b, n] input, int64[b] input_lengths, float[3] scales, float[1] k) => (float[?, ?, ?] y)",
        """x = Gather(words, input) noise = RandomUniformLike(x) speed = Gather(scales, one)
        shifted = Sub(k, noise) root = Sqrt(shifted) y = Mul(root, speed)""",
    )
    inputs = drawn(proto, "input=4x30")
    assert 15 <= inputs["input_lengths"].min() < inputs["input_lengths"].max() == 30
    assert inputs["k"] > 0.999  # Or its root would be of a negative number.
    assert ((inputs["scales"] >= 0.5) & (inputs["scales"] <= 1)).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), [("grouped", []), ("a sum", ["--shape", "past=0"])])
def test_a_decoder_is_checked_with_no_inputs_given(name, options, command, tmp_path):
    status, output, found = checker(command, tmp_path)(DECODERS[name], *options)
    assert (status, found["layers"]["unjudged"]) == (0, 0), output


@pytest.mark.slow
def test_sizes_that_do_not_fit_are_named_with_what_to_give(command, tmp_path):
    sizes = ("--shape=past=20", "--shape=new=8", "--shape=total=10")
    status, output, _ = checker(command, tmp_path)(decoder(), *sizes)
    assert status == 4
    assert (
        "does not run on generated inputs, whose sizes are b=1, new=8, total=10, past=20" in output
    )
    assert "--shape" in output
    assert "--inputs" in output
