"""Quantized models: each group is judged as the runtime fuses it, and a fault names its node."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from conformance.backends.onnx.ort import survivors
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers import parts
from conformance.model.layers.grouping import exposed, layers_between
from reports.format.setup import ON_CPU
from tests.frontends.fused.nodes import pinned
from tests.helpers import ROOT, settings
from tests.small_models import checker, encoder, model, wrong

pytestmark = [pytest.mark.slow, pinned]

PLANTED = f"--backend={ROOT}/benchmarks/planted.py"
RNG = np.random.default_rng(0)
IMAGE = RNG.normal(size=(2, 8, 9, 9)).astype(np.float32)
FILTERS = RNG.integers(-64, 64, (8, 8, 3, 3)).astype(np.int8)
IDS = RNG.integers(0, 50, (2, 24))
SIGNATURE = "(float[2, 8, 9, 9] x) => (float[2, 8, ?, ?] y)"


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


def through_codes(name, result, step="step"):
    return f"""
        [quantize_{name}] {name}_codes = QuantizeLinear({name}, {step}, zero)
        [dequantize_{name}] {result} = DequantizeLinear({name}_codes, {step}, zero)
    """


def two_convolutions(dtype=np.int8, filters=FILTERS):
    body = f"""
        [dequantize_w] w = DequantizeLinear<axis = 0>(filters, steps)
        v = DequantizeLinear<axis = 0>(filters, steps)
        {through_codes("x", "a")} [first] b = Conv(a, w, bias) c = Relu(b)
        {through_codes("c", "d")} [second] e = Conv(d, v) {through_codes("e", "y")}
    """
    weights = {
        "filters": filters,
        "steps": np.linspace(1e-3, 4e-3, 8),
        "bias": np.linspace(-1, 1, 8),
    }
    return model(SIGNATURE, body, step=0.031, zero=dtype(np.iinfo(dtype).min + 120), **weights)


@pytest.mark.parametrize("backend", ["--backend=ort", PLANTED])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_groups_are_sound_and_give_the_bits_of_the_deployed_model(dtype, backend, check):
    status, output, found = check(two_convolutions(dtype), backend, x=IMAGE)
    assert (status, found["layers"]["unjudged"]) == (0, 0), output
    assert "gives the same bits" in output


def test_a_part_is_fused_as_the_whole_model_is():
    """Its reals are gone in both, though onnxruntime on x86 fuses int8 only after making it uint8."""
    content = two_convolutions().SerializeToString()
    given = ModelWithInputs(graph_of(content), {"x": IMAGE})
    layers = layers_between(given.graph, exposed(given, survivors(content, ON_CPU), True))
    assert [name for layer in layers for name in layer.outputs] == [
        "x_codes",
        "c_codes",
        "e_codes",
        "y",
    ]
    part = parts.model_of(given, layers, given.inputs, True)
    assert {"b", "e"} & survivors(part, ON_CPU) == {"b", "e"} & survivors(content, ON_CPU)


@pytest.mark.parametrize("compiles", [False, True])
def test_codes_that_a_residual_shares_stay_a_pair_only_for_an_importer(compiles):
    """Handed int8 codes as an input, OpenVINO takes another kernel, which is less exact on AVX2."""
    body = f"""
        {through_codes("x", "a")} w = DequantizeLinear(filters, step)
        b = Conv<pads = [1, 1, 1, 1]>(a, w) y = Add(a, b)
    """
    proto = model(SIGNATURE, body, filters=FILTERS, step=0.031, zero=np.int8(0))
    given = ModelWithInputs(graph_of(proto.SerializeToString()), {"x": IMAGE})
    layer = layers_between(given.graph, exposed(given, None, True))[1]
    codes = {"x_codes": np.zeros(IMAGE.shape, np.int8)}
    part = onnx.load_from_string(parts.model_of(given, [layer], codes, False, compiles=compiles))
    assert ("QuantizeLinear" in {node.op_type for node in part.graph.node}) == compiles


@pytest.mark.parametrize("name", ["first", "second", "dequantize_w"])
def test_a_fault_in_a_group_names_its_node_alone(name, check, plant):
    plant(**{name: "0.1% off"})
    found = check(two_convolutions(), PLANTED, x=IMAGE)[2]
    assert wrong(found) == [[name]]
    assert found["wrong_layers"][0]["effect"] < 0.1  # A few codes are one off.


def test_a_bias_may_be_rounded_wherever_the_optimiser_rounds_it(check):
    body = f"""
        {through_codes("x", "a")} w = DequantizeLinear(filters, coarse) b = ConvTranspose(a, w, bias)
        {through_codes("b", "c")} d = Reshape(c, rows) {through_codes("d", "e")}
        v = DequantizeLinear(matrix, coarse) f = Gemm<beta = 4.0>(e, v, bias) {through_codes("f", "g")}
        u = DequantizeLinear(matrix, coarse) h = MatMul(g, u) i = Add(h, bias) {through_codes("i", "y")}
    """
    weights = {"filters": FILTERS // 16, "matrix": FILTERS[..., 0, 0] // 16, "rows": [-1, 8]}
    scales = {"step": 0.031, "coarse": 0.0437, "zero": np.uint8(128)}
    signature = "(float[2, 8, 9, 9] x) => (float[?, 8] y)"
    proto = model(signature, body, bias=np.linspace(-0.3, 0.4, 8), **weights, **scales)
    status, output, _ = check(proto, x=IMAGE)
    assert status == 0, output


def test_a_group_whose_reals_are_also_an_output_is_judged_from_its_codes(check):
    body = f"""
        {through_codes("x", "a")} w = DequantizeLinear(filters, coarse) b = Conv(a, w, bias)
        {through_codes("b", "y")}
    """
    weights = {"filters": FILTERS // 16, "bias": np.linspace(-0.3, 0.4, 8), "coarse": 0.0437}
    signature = "(float[2, 8, 9, 9] x) => (float[2, 8, 9, 9] a, float[2, 8, 7, 7] y)"
    proto = model(signature, body, step=0.031, zero=np.uint8(128), **weights)
    status, output, _ = check(proto, x=IMAGE)
    assert status == 0, output


def test_dequantizing_in_another_order_is_no_fault_where_it_moves_nothing(check, plant):
    plant(dequantize_x="a few roundings off")
    body = f"{through_codes('x', 'a')} y = Add(a, large)"
    proto = model(SIGNATURE, body, step=0.031, zero=np.uint8(128), large=1000.0)
    status, output, found = check(proto, PLANTED, x=IMAGE)
    assert (status, len(found["noted_layers"])) == (0, 1), output


@pytest.mark.parametrize(("offset", "is_enough"), [(0, True), (1000, False)])
def test_float16_is_enough_if_it_only_turns_ties(offset, is_enough, check):
    body = f"""
        a = Add(x, offset) b = Sub(a, offset) c = Mul(b, spread) {through_codes("c", "y")}
    """
    spread = np.linspace(0.1, 1, 8).reshape(8, 1, 1)
    proto = model(
        SIGNATURE, body, step=0.031, zero=np.uint8(128), offset=offset * 1.0, spread=spread
    )
    status, output, _ = check(proto, "--dtype=float16", x=IMAGE)
    assert status == (0 if is_enough else 1), output


def test_a_model_that_only_the_optimiser_cannot_load_is_told_so(check):
    pool = "AveragePool<kernel_shape = [2, 2], dilations = [2, 2]>"
    body = f"{through_codes('x', 'a')} b = {pool}(a) {through_codes('b', 'y')}"
    status, output, _ = check(model(SIGNATURE, body, step=0.031, zero=np.uint8(128)), x=IMAGE)
    assert (status, "Its graph optimiser is at fault" in output) == (1, True), output


def test_a_dynamically_quantized_encoder_is_judged_whole(check, plant, tmp_path):
    quantization.quantize_dynamic(encoder(2), tmp_path / "int8.onnx", reduce_range=True)
    proto = onnx.load(tmp_path / "int8.onnx")
    status, output, found = check(proto, ids=IDS)
    assert (status, found["layers"]["unjudged"]) == (0, 0), output
    plant(up_1_quant="one less")
    assert wrong(check(proto, PLANTED, ids=IDS)[2]) == [["up_1_quant"]]


def test_a_product_that_saturates_in_a_group_is_matched_to_its_entry(check):
    if all(entry.id != "ort-int8-product-saturates" for entry in settings().ledger().entries):
        pytest.skip("this processor's products do not saturate")
    found = check(two_convolutions(filters=FILTERS * np.int8(2)), x=IMAGE)[2]
    assert ["second"] in wrong(found)
    assert {each["entry"] for each in found["wrong_layers"]} == {"ort-int8-product-saturates"}


@pytest.mark.parametrize(
    ("body", "entry"),
    [
        (
            f"{through_codes('x', 'a')} b = Softmax(a) {through_codes('b', 'y', 'fine')}",
            "ort-quantized-softmax-floors-its-scale",
        ),
        (
            f"{through_codes('x', 'a')} b = Conv(a, reals) {through_codes('b', 'y')}",
            "ort-quantizes-real-weights",
        ),
        (
            f"{through_codes('x', 'a')} b = ConvTranspose(a, reals) c = Relu(b) {through_codes('c', 'y')}",
            "ort-quantizes-real-weights",
        ),
        (through_codes("x", "a") + through_codes("a", "y", "fine"), "ort-merges-two-quantizations"),
        ("w = DequantizeLinear(matrix, step) y = MatMul(x, w)", "ort-quantizes-real-inputs"),
    ],
    ids=lambda each: each if each.startswith("ort") else "",
)
def test_what_the_optimiser_changes_is_wrong_and_cites_its_entry(body, entry, check):
    weights = {"reals": FILTERS / 400, "matrix": FILTERS.reshape(-1)[:81].reshape(9, 9)}
    proto = model(SIGNATURE, body, step=0.031, fine=1 / 255, zero=np.uint8(0), **weights)
    status, output, found = check(proto, x=IMAGE)
    (layer,) = found["wrong_layers"]
    cited = [layer["entry"]] if layer["entry"] else layer["related"]
    assert (status, layer["at_fault"], cited) == (
        1,
        "onnxruntime's graph optimiser",
        [entry],
    ), output


def test_codes_that_all_lie_on_ties_are_judged(check):
    """As after adding 1 to an erf that was quantized with the same step."""
    body = f"{through_codes('x', 'a')} b = Add(a, half) {through_codes('b', 'y')}"
    proto = model(SIGNATURE, body, step=0.031, half=0.031 / 2, zero=np.uint8(128))
    status, output, _ = check(proto, x=IMAGE)
    assert status == 0, output


def test_a_mask_of_the_lowest_number_is_judged(check):
    body = "low = DequantizeLinear(least, step, zero) y = Mul(x, low)"
    step = np.finfo(np.float32).max / np.float32(255)
    proto = model(SIGNATURE, body, least=np.int8(-128), step=step, zero=np.int8(127))
    status, output, _ = check(proto, x=(IMAGE > 2).astype(np.float32))
    assert status == 0, output


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (
            "y = DequantizeLinear<block_size = 16>(q, three)",
            2,
            "is not valid. At bad (DequantizeLinear), scale must have shape (2, 2), one for each block of 16",
        ),
        (
            "y = com.microsoft.MatMulNBits<K = 32, N = 2, block_size = 24>(x, packed, three)",
            1,
            "At bad (MatMulNBits), block_size must be a power of 2 from 16, not 24.",
        ),
        (
            "r = DequantizeLinear<block_size = 16>(q, three) s = Relu(r) t = QuantizeLinear(s, one) "
            "y = DequantizeLinear(t, one)",
            2,
            "is not valid. At bad (DequantizeLinear), scale must have shape (2, 2)",
        ),
    ],
    ids=["when it runs", "when it loads", "in a group"],
)
def test_a_malformed_node_is_named_with_its_fault(body, status, reason, check):
    weights = {"three": np.ones((2, 3)), "packed": np.ones((2, 2, 12), np.uint8), "one": 1.0}
    body = f"q = QuantizeLinear(x, one) [bad] {body}"
    found = check(model("(float[2, 32] x) => (float[2, ?] y)", body, 21, **weights))
    assert (found[0], reason in " ".join(found[1].split())) == (status, True), found[1]


def test_no_group_reaches_into_a_branch(check):
    images = "float[2, 8, ?, ?]"
    body = f"""{through_codes("x", "a")} total = ReduceSum<keepdims = 0>(x) c = Less(total, many)
        y = If<then_branch = t () => ({images} r) {{
                w = DequantizeLinear(filters, fine) b = Conv(a, w, bias) {through_codes("b", "r")} }},
            else_branch = e () => ({images} s) {{ s = Identity(x) }}>(c)"""
    weights = {"filters": FILTERS // 16, "fine": 0.05, "bias": np.linspace(-1, 1, 8), "many": 1e6}
    proto = model(SIGNATURE, body, step=0.031, zero=np.uint8(120), **weights)
    status, output, _ = check(proto, x=IMAGE)
    assert status == 0, output


def test_a_wrong_code_that_moves_nothing_is_wrong(check, plant):
    body = f"""best = ArgMax(x) {through_codes("x", "a")} b = Abs(a) c = Add(b, many)
        {through_codes("c", "y")}"""
    weights = {"step": 0.031, "zero": np.uint8(120), "many": 100.0}
    signature = SIGNATURE.replace("=> (", "=> (int64[1, 8, 9, 9] best, ")
    plant(quantize_x="one code off")
    status, output, found = check(model(signature, body, **weights), PLANTED, x=IMAGE)
    assert (status, wrong(found)) == (1, [["quantize_x"]]), output
    assert "does not move the outputs" in output
