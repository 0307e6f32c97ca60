"""The same numbers get the same verdict by name, as a formula and as an ONNX node."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision

from conformance.judging.judge import Truth
from conformance.ops import CATALOGUE
from opconform import assert_conforms
from tests.frontends import ways_in
from tests.helpers import QUANTIZED_OPS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

EVERY = [(op, dtype) for op in ways_in.OPS for dtype in CATALOGUE.ops[op].dtypes]
WITH_A_NODE = [(op, dtype) for op, dtype in EVERY if CATALOGUE.ops[op].nodes]
# Eager has no such kernel on the CPU.
NO_FORMULA = {("nms", "float16"), ("nms", "bfloat16"), ("roi_align", "bfloat16")}
# PyTorch's function takes its weights in another order, so a formula follows its steps.
NO_FORMULA |= {(op, dtype) for op, dtype in EVERY if op in ("lstm", "gru", "rnn")}
# A formula takes no codes.
NO_FORMULA |= {(op, dtype) for op, dtype in EVERY if op in QUANTIZED_OPS}
# ONNX has no such node. In float64, these three are by their own terms only as good as float32.
NO_NODE = {("nms", dtype) for dtype in ("float64", "float16", "bfloat16")}
NO_NODE |= {(op, "float64") for op in ("layer_norm", "hardsigmoid", "scaled_dot_product_attention")}


def assert_alike(case, other, spelled=lambda outputs: outputs):
    truth = Truth.of(case)
    found = set()
    for name, outputs in ways_in.results(truth):
        verdict = ways_in.verdict(truth, outputs)
        assert ways_in.verdict(other, spelled(outputs)) == verdict, (name, case)
        found.add(bool(verdict[0]))
    return found


@pytest.mark.parametrize(("op", "dtype"), [each for each in EVERY if each not in NO_FORMULA])
@pytest.mark.rotates
def test_by_name_and_as_a_formula(op, dtype):
    verdicts = set()
    for case in ways_in.cases(op, dtype, 2):
        if formula := ways_in.as_a_formula(case):
            verdicts |= assert_alike(case, formula)
    assert verdicts == {False, True}


def is_beyond_its_node(case):
    """Here ONNX means something else, or takes further nodes."""
    if case.op.name == "normalize":
        return not np.any(case.inputs["input"] != 0, case.attrs["dim"]).all()
    if case.op.name == "quantize_linear":  # A Cast widens narrow codes.
        return case.attrs["format"] not in ("", case.inputs["zero_point"].dtype.name)
    is_maximum = case.op.name == "roi_align" and case.attrs["mode"] == "max"
    return is_maximum or case.attrs.get("offset")


def in_rows(outputs):
    return [np.pad(outputs[0][:, None], ((0, 0), (2, 0)))]


@pytest.mark.parametrize(("op", "dtype"), [each for each in WITH_A_NODE if each not in NO_NODE])
@pytest.mark.rotates
def test_by_name_and_as_a_node(op, dtype):
    verdicts = set()
    for case in map(ways_in.as_onnx_has_it, ways_in.cases(op, dtype, 2)):
        if not is_beyond_its_node(case) and (node := ways_in.as_a_node(case)):
            verdicts |= assert_alike(case, node, *[in_rows] * (op == "nms"))
    assert verdicts == {False, True}


def gelu_in_steps(x):
    return x * 0.5 * (1 + torch.erf(x * 0.5**0.5))


@pytest.mark.parametrize("op", ["gelu", F.gelu, lambda x: F.gelu(x.abs().neg().where(x < 0, x))])
def test_steps_in_16_bits_conform_unless_float32_steps_are_declared(op):
    x = torch.linspace(-4, 4, 999).half()
    assert_conforms(op, gelu_in_steps(x), x)
    assert_conforms(op, F.gelu(x), x, precision="float32-steps")
    with pytest.raises(AssertionError, match="does not conform"):
        assert_conforms(op, gelu_in_steps(x), x, precision="TF32, float32-steps")


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_errors_travel_through_an_op_whose_bound_is_derived_by_hand(needs_gradient):
    def formula(x, target):
        return F.cross_entropy((x + 1000) - 1000, target, reduction="none")

    torch.manual_seed(0)
    x, target = torch.randn(64, 10, requires_grad=needs_gradient), torch.randint(10, [64])
    rough = formula(x, target)
    assert_conforms(formula, rough, x, target)
    with pytest.raises(AssertionError):
        assert_conforms(F.cross_entropy, rough, x, target, reduction="none")
    with pytest.raises(AssertionError):
        assert_conforms(formula, rough + 0.01, x, target)


def test_a_formula_keeps_the_weight_of_l1_loss():
    x, target, weight = torch.arange(4.0), torch.zeros(4), torch.arange(4.0)
    assert_conforms(F.l1_loss, F.l1_loss(x, target, weight=weight), x, target, weight=weight)
    with pytest.raises(AssertionError):
        assert_conforms(F.l1_loss, F.l1_loss(x, target), x, target, weight=weight)


def test_an_op_that_is_changed_afterwards_is_not_the_formula():
    x = torch.tensor([3.0, 1, 2])
    with pytest.raises(AssertionError):
        assert_conforms(lambda x: x.exp().mul_(2), x.exp(), x)
    assert_conforms(lambda x: x.topk(2).indices + 1, torch.tensor([1, 3]), x)
    assert_conforms(lambda x: x.topk(2)[::-1], x.topk(2)[::-1], x)


def test_float32_steps_leave_room_to_round_each_right_answer():
    """In float32, this box is 2 pixels wide, and so has fewer samples than it truly has."""
    image = torch.randn(1, 8, 4, 4, generator=torch.Generator().manual_seed(0)).half()
    boxes, attrs = torch.tensor([[0, 0, 0, 5, 5]]).half(), {"output_size": 1}
    attrs["spatial_scale"] = float(np.float32(0.4))
    honest = torchvision.ops.roi_align(image.float(), boxes.float(), **attrs).half()
    assert_conforms("roi_align", honest, image, boxes, **attrs, precision="float32-steps")
    with pytest.raises(AssertionError):
        assert_conforms(
            "roi_align", honest * 1.003, image, boxes, **attrs, precision="float32-steps"
        )


@pytest.mark.parametrize("op", ["global_avg_pool", lambda x: F.adaptive_avg_pool2d(x, 1)])
def test_a_pool_whose_sum_may_overflow_is_infinite_or_right(op):
    x = torch.full((1, 1, 2, 2), 2e38)
    for right in (2e38, torch.inf):
        assert_conforms(op, torch.full((1, 1, 1, 1), right), x)
    with pytest.raises(AssertionError):
        assert_conforms(op, torch.full((1, 1, 1, 1), 1e38), x)
