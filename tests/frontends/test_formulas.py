"""`assert_conforms` with a formula: what it accepts, what it catches, and what it refuses."""

import contextlib
import math

import pytest
import torch
import torch.nn.functional as F

from benchmarks.formulas import false_alarms
from benchmarks.formulas.faulty import FAULTS, in_tf32
from benchmarks.formulas.honest import FORMULAS as COMMON
from conformance.frontends.aten import evaluation
from conformance.frontends.aten.rules import DECOMPOSED, RULES
from conformance.frontends.aten.whole_ops import FunctionCall
from opconform import NotJudged, assert_conforms
from tests.formula_table import FORMULAS, inputs_for

pytestmark = pytest.mark.slow

DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
HALVES = DTYPES[2:]
# Where eager on the CPU does not conform. docs/trust/derived-bounds.md gives the causes.
EAGER_FALLS_SHORT = {
    **dict.fromkeys(("conv1d gradient", "conv2d gradient", "conv3d gradient"), HALVES),
    **dict.fromkeys(("transposed", "transposed gradient"), HALVES),
    **dict.fromkeys(("avg_pool gradient", "max_pool gradient", "layer_norm gradient"), HALVES),
    "instance_norm": HALVES,
    "hardsigmoid gradient": (torch.float64,),
}
# Where the bound on the table's inputs may let 0 pass.
TOO_WIDE = dict.fromkeys(("sort gradient", "attention gradient", "causal gradient"), HALVES)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.rotates
def test_eager_conforms(name):
    formula, shapes = FORMULAS[name]
    for dtype in (each for each in DTYPES if each not in EAGER_FALLS_SHORT.get(name, ())):
        inputs = inputs_for(shapes, dtype)
        too_wide = dtype in TOO_WIDE.get(name, ())
        with contextlib.suppress(*[NotJudged] * too_wide):
            assert_conforms(formula, formula(*inputs), *inputs)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.rotates
def test_a_result_a_little_off_does_not(name):
    formula, shapes = FORMULAS[name]
    inputs = inputs_for(shapes, torch.float32)
    right = evaluation.tensors_in(formula(*inputs))
    for at, result in enumerate(right):
        spoiled = (
            result * 1.001 + 1e-3 if result.is_floating_point() else (result == 0).to(result.dtype)
        )
        with pytest.raises(AssertionError):
            assert_conforms(formula, (*right[:at], spoiled, *right[at + 1 :]), *inputs)


def test_the_table_takes_every_step_that_has_a_rule(monkeypatch):
    taken, step = set(), evaluation._Ops._step

    def recorded(self, op, *others):
        taken.add(op.overloadpacket.__name__.removesuffix("_"))
        return step(self, op, *others)

    monkeypatch.setattr(evaluation._Ops, "_step", recorded)
    monkeypatch.setattr(FunctionCall, "as_one_op", lambda call: None)
    for formula, shapes in FORMULAS.values():
        inputs = inputs_for(shapes, torch.float32)
        assert_conforms(formula, formula(*inputs), *inputs)
    assert not DECOMPOSED - taken
    tried = {RULES[name] for name in RULES.keys() & taken}
    assert [name for name, rule in RULES.items() if rule not in tried] == []


def test_a_compiled_formula_conforms():
    names = (
        "gelu",
        "erfc",
        "tanh",
        "softmax",
        "var",
        "layer_norm",
        "rms_norm",
        "cross_entropy",
        "rotary",
    )
    every = [
        (FORMULAS[name][0], inputs_for(FORMULAS[name][1], dtype))
        for name in names
        for dtype in DTYPES[::3]
    ]
    results = torch.compile(
        lambda: [formula(*inputs) for formula, inputs in every], fullgraph=True
    )()
    for (formula, inputs), result in zip(every, results, strict=True):
        assert_conforms(formula, result, *inputs)


@pytest.mark.parametrize("name", COMMON)
def test_no_honest_kernel_is_accused(name):
    found = list(false_alarms.results([name], [17, 600], ["float32", "bfloat16"], 2, 4096))
    assert [label for label, judged in found if judged.parts] == []
    assert sum(judged.status == "pass" for _, judged in found) > 0.75 * len(found) > 30


def test_nor_over_a_long_reduction():
    found = list(false_alarms.results(["mean", "softmax"], [262_144], ["float32"], 3, 1))
    assert [label for label, judged in found if judged.parts] == []
    assert len(found) > 200


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_shows_at_a_real_size(name):
    fault = FAULTS[name]
    inputs = fault.inputs()
    assert_conforms(fault.formula, fault.formula(*inputs), *inputs)
    with pytest.raises(AssertionError, match=r"(value|inaccurate): "):
        assert_conforms(fault.formula, fault.kernel(*inputs), *inputs)


def with_last_columns_off(a, b):
    found = a @ b
    found[:, -7:] *= 1.001
    return found


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        (
            lambda a, b: in_tf32(a) @ in_tf32(b),
            "inaccurate: .* times the .* 10 bits: TF32 or float16",
        ),
        (lambda a, b: a.bfloat16().float() @ b.bfloat16().float(), "7 bits: bfloat16"),
        (lambda a, b: a @ b * 1.01, r"biased by \+1%"),
        (with_last_columns_off, "only in the last 7 columns"),
        (lambda a, b: a @ b + torch.randn(32, 64) / 50, "honest rounding gives$"),
    ],
)
def test_a_cause_is_given_where_it_fits(kernel, text):
    a, b = torch.randn(32, 4096), torch.randn(4096, 64)
    with pytest.raises(AssertionError, match=text):
        assert_conforms(torch.matmul, kernel(a, b), a, b)


@pytest.mark.parametrize(
    "draw", [torch.randn, torch.rand, lambda *shape: torch.full(shape, 1.0009)]
)
def test_declared_tf32_is_accepted_and_nothing_coarser(draw):
    a, b = draw(32, 4096), draw(4096, 64)
    for cut in (False, True):
        assert_conforms(torch.matmul, in_tf32(a, cut) @ in_tf32(b, cut), a, b, precision="tf32")
    with pytest.raises(AssertionError):
        assert_conforms(torch.matmul, a @ b * 1.02, a, b, precision="tf32")


def test_a_catalogue_op_gets_the_second_verdict_too():
    image = torch.rand(1, 1, 1000, 1000)
    assert_conforms(
        "global_avg_pool", image.flatten().numpy().cumsum()[-1:].reshape(1, 1, 1, 1) / 10**6, image
    )
    with pytest.raises(AssertionError, match=r"inaccurate: .*biased by \+1%"):
        assert_conforms("global_avg_pool", image.mean((2, 3), True) * 1.01, image)


def test_a_wider_result_is_held_to_the_dtype_that_is_stated():
    logits, target, weight = torch.randn(8, 50).bfloat16(), torch.randint(50, [8]), torch.rand(50)
    exact = F.cross_entropy(logits.float(), target, weight)
    rough = exact.bfloat16()

    def formula(logits, target, weight):
        return F.cross_entropy(logits.float(), target, weight)

    for op, stated in ((formula, {}), ("cross_entropy", {"dtype": torch.float32})):
        assert_conforms(op, exact, logits, target, weight, **stated)
        for wrong, text in ((rough.float(), "value"), (rough, "bfloat16 instead of float32")):
            with pytest.raises(AssertionError, match=text):
                assert_conforms(op, wrong, logits, target, weight, **stated)
    for result in (exact, rough):
        assert_conforms("cross_entropy", result, logits, target, weight)


def test_arguments_may_be_anything_and_inputs_are_left_alone():
    def formula(pair, scale, *, bias=None):
        return pair[0].mul_(scale) + pair[1] + bias

    x, y, bias = torch.randn(3, 5), torch.randn(5), torch.randn(())
    before = x.clone()
    with torch.inference_mode():
        assert_conforms(formula, x * 0.3 + y + bias, [x, y], 0.3, bias=bias)
    assert torch.equal(x, before)


def test_a_module_is_a_formula():
    block = torch.nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True)
    x = torch.randn(2, 9, 32)
    assert_conforms(block, block(x), x)
    with pytest.raises(AssertionError):
        assert_conforms(block, block(x) * 1.01, x)


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (torch.lgamma, "aten.lgamma"),
        (lambda x: x.clone().lgamma_(), "aten.lgamma_"),
        (lambda x: torch.linalg.inv(x), "linalg_inv"),
        (lambda x: torch.fft.rfft(x).abs(), "fft"),
        (lambda x: x + torch.rand_like(x), "random"),
        (lambda x: x / x.sum().item(), r"\.item\(\)"),
        (lambda x: torch.from_numpy(x.exp().numpy()), "leaves PyTorch"),
        (lambda x: x.exp().view(torch.int64), "64 bits"),
        (lambda x, y: x, "missing 1 required"),
        (lambda x: 3, "must return a tensor"),
    ],
)
def test_a_formula_that_cannot_be_judged_is_refused(formula, text):
    x = torch.randn(4, 4)
    with pytest.raises(ValueError, match=text):
        assert_conforms(formula, x, x)


def test_special_values_must_match():
    x = torch.tensor([math.nan, math.inf, -math.inf, 1.0])
    assert_conforms(torch.exp, x.exp(), x)
    for at in range(3):
        with pytest.raises(AssertionError):
            assert_conforms(torch.exp, x.exp().index_fill(0, torch.tensor(at), 1), x)


def test_a_bound_that_could_reject_little_is_not_judged():
    x = torch.full([4], 1e20)
    with pytest.raises(NotJudged, match="too wide"):
        assert_conforms(lambda x: x * x / x, x, x)
    assert_conforms(lambda x: x * x / x, x / 1e10, x / 1e10)


@pytest.mark.parametrize(("count", "text"), [(2**24, "0 would pass"), (2**23, "half the true")])
def test_nor_is_a_halved_mean_of_very_many_values(count, text):
    x = torch.rand(count) + 1
    x[-1] = count / 400  # It may come first, so the mean keeps the bound of any order.
    with pytest.raises(NotJudged, match=text):
        assert_conforms(torch.mean, x.mean() / 2, x)


def test_nor_are_whole_numbers_that_rounding_leaves_open():
    x = torch.ones(4)
    with pytest.raises(NotJudged, match="depend on rounding"):
        assert_conforms(lambda x: x.exp().log() > 1, x > 0, x)


def test_long_whole_numbers_never_pass_through_reals_in_silence():
    n, x = torch.tensor([2**60 + 1, 2**53 + 1, 5]), torch.tensor([0.5, 1, 2])
    for dtype in (torch.float32, torch.float64):
        assert_conforms(lambda n, dtype=dtype: n.to(dtype), n.to(dtype), n)
    with pytest.raises(NotJudged, match="past 2⁵³"):
        assert_conforms(lambda n, x: n * (x.exp().log() > 1), n * (x > 1), n, x)


@pytest.mark.parametrize("formula", [torch.remainder, torch.fmod])
def test_a_remainder_in_a_formula_is_exact(formula):
    a, b = torch.tensor([1e9, 1e5 + 0.5, 7.25]), torch.tensor([3, 0.7, 2])
    assert_conforms(formula, formula(a, b), a, b)
    with pytest.raises(AssertionError, match="does not conform"):
        assert_conforms(formula, a - (a / b).floor() * b, a, b)
