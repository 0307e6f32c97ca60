"""Deep formulas, whose errors' travel is sampled."""

import contextlib
import tracemalloc

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from benchmarks.formulas import depth as benchmark
from benchmarks.formulas import short
from benchmarks.formulas.deep_models import TOKENS, WIDTH, llama
from benchmarks.formulas.false_alarms import DATA
from benchmarks.formulas.short_models import SHORT
from conformance.frontends.aten.sampling import SampledShadows
from conformance.kernels import depth
from conformance.kernels.expectation import expected_of
from conformance.kernels.reply import too_wide
from opconform import NotJudged, assert_conforms, check_kernel
from tests.formula_table import FORMULAS, inputs_for
from tests.frontends.test_formulas import EAGER_FALLS_SHORT

pytestmark = pytest.mark.slow
nightly = pytest.mark.nightly


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def always_sampled(monkeypatch):
    monkeypatch.setattr(depth, "is_deep", lambda course: True)
    monkeypatch.setattr(depth, "is_wide", lambda *_: True)
    monkeypatch.setattr(depth, "_sharper", lambda carried, sampled: sampled)


@pytest.mark.parametrize(
    ("dtype", "share", "blocks", "width"),
    [
        (torch.float32, 1e-4, 5, 32),
        (torch.bfloat16, 0.05, 3, 32),
        pytest.param(torch.float32, 1e-4, 16, WIDTH, marks=nightly),
        pytest.param(torch.bfloat16, 0.05, 16, WIDTH, marks=nightly),
    ],
)
@torch.no_grad()
def test_many_blocks_pass_and_a_small_error_or_a_dropped_mask_fails(dtype, share, blocks, width):
    model, x = llama(blocks, width).to(dtype), torch.randn(2, TOKENS, width).to(dtype)
    truth, right = benchmark.truth_of(model, x), model(x)
    assert (benchmark.judged(truth, right).parts, too_wide(truth)) == ((), "")
    assert benchmark.judged(truth, (right.double() * (1 + share)).to(dtype)).parts
    assert benchmark.judged(truth, benchmark.without_a_mask(model)(x)).parts
    right[1, 7, 3] += 20 * share * right.std()
    assert benchmark.judged(truth, right).parts


def test_a_shallow_formula_with_a_sharp_bound_is_not_sampled(monkeypatch):
    monkeypatch.setattr(SampledShadows, "derived", lambda *_: pytest.fail("it was sampled"))
    q, k, v = torch.randn(3, 2, 16, 8, dtype=torch.float16)
    formula = lambda q, k, v: F.gelu((q @ k.mT / 3).softmax(-1) @ v)  # noqa: E731
    assert_conforms(formula, formula(q, k, v), q, k, v)


def turned(x, turns=20):
    """Each turn keeps the size of an error, but makes its bound √2 times as wide."""
    a, b = x.chunk(2, -1)
    for _ in range(turns):
        a, b = (a - b) * 0.5**0.5, (a + b) * 0.5**0.5
    return torch.cat([a, b], -1)


def test_the_same_input_gets_the_same_bound():
    x = torch.randn(4, 8)
    first, second = (expected_of(turned, [x], {}, x, "").truth.answers[0] for _ in range(2))
    assert first.is_sampled
    assert (first.bound == second.bound).all()


@pytest.mark.usefixtures("always_sampled")
def test_small_terms_that_a_loop_loses_are_no_alarm():
    def formula(total, term):
        for _ in range(200):
            total = total + term
        return total

    total, term = torch.rand(2, 256).to(torch.bfloat16) + 1
    result = formula(total, term / 600)
    assert result.equal(total)
    with contextlib.suppress(NotJudged):
        assert_conforms(formula, result, total, term / 600)


CORNERS = {
    "relu": lambda y: y.relu(),
    "threshold": lambda y: torch.where(y > 0, 1.0, -1.0) * (1 + y.abs()),
    "floor": lambda y: y.floor(),
    "argmax": lambda y: y.argmax(-1),
    "maximum": lambda y: y.max(-1).values,
    "steep softmax": lambda y: (y * 300).softmax(-1),
    "steep log_softmax": lambda y: (y * 300).log_softmax(-1),
    "steep silu": lambda y: F.silu(y * 300),
    "steep gelu": lambda y: F.gelu(y * 300),
    "steep sigmoid": lambda y: (y * 300).sigmoid(),
}


@pytest.mark.usefixtures("always_sampled")
@pytest.mark.parametrize("name", CORNERS)
def test_a_corner_or_a_tie_that_no_run_crossed_is_no_alarm(name):
    def formula(x):
        return CORNERS[name](turned(x, 3).float())

    x = torch.randn(16384, 4).to(torch.bfloat16)
    # Its errors are as large as the likely ones allow, and are not those of the run that really rounds.
    (inner,) = benchmark.truth_of(lambda x: turned(x, 3), x).answers
    erring = inner.value + 0.6 * inner.likely * torch.randn(x.shape).numpy()
    truth, result = benchmark.truth_of(formula, x), CORNERS[name](torch.from_numpy(erring).float())
    assert not benchmark.judged(truth, result).parts
    assert benchmark.judged(truth, result.flip(0)).parts


def test_a_branch_that_only_the_carried_bound_leaves_open_is_taken():
    def formula(x):
        y = turned(x, 45)
        return y if y.sum() > 0 else -y

    x = torch.randn(4, 8)
    assert_conforms(formula, formula(x), x)
    with pytest.raises(AssertionError):
        assert_conforms(formula, -formula(x), x)
    with pytest.raises(NotJudged, match="depends on rounding"):
        assert_conforms(formula, x, torch.cat([x, -x]))


def test_so_are_the_elements_that_it_selects():
    def formula(x):
        y = turned(x, 45)
        return y[torch.where(y > 0)]

    x = torch.randn(4, 8)
    assert_conforms(formula, formula(x), x)
    with pytest.raises(NotJudged, match="depend on rounding"):
        assert_conforms(lambda x: torch.where(x.exp().log() > x), x, x)


def test_an_lstm_is_a_deep_formula():
    model, x = torch.nn.LSTM(8, 8), torch.randn(6, 2, 8)
    result, state = model(x)
    assert_conforms(model, (result, state), x)
    with pytest.raises(AssertionError):
        assert_conforms(model, (result * 1.0001, state), x)
    assert torch.backends.mkldnn.enabled


def test_a_module_may_take_a_gradient():
    class Slope(torch.nn.Module):
        def forward(self, x):
            return torch.autograd.grad(turned(x.requires_grad_()).sin().sum(), x)[0]

    x = torch.randn(4, 8)
    assert_conforms(Slope(), right := Slope()(x), x)
    with pytest.raises(AssertionError):
        assert_conforms(Slope(), right * 1.001, x)


@nightly
def test_memory_does_not_grow_with_depth():
    def peak(blocks):
        model, x = llama(blocks, 64), torch.randn(2, TOKENS, 64)
        tracemalloc.start()
        benchmark.truth_of(model, x)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(9) < 1.2 * peak(3)


@nightly
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_check_kernel_takes_a_deep_formula(dtype):
    model = llama(3, 32).to(dtype).requires_grad_(False)
    x = torch.randn(2, 8, 32).to(dtype)
    check_kernel(model, model, x)
    with pytest.raises(AssertionError):
        check_kernel(benchmark.without_a_mask(model), model, x)


@nightly
@pytest.mark.usefixtures("always_sampled")
@pytest.mark.parametrize("name", FORMULAS)
def test_eager_conforms_to_every_rule_when_it_is_sampled(name):
    formula, shapes = FORMULAS[name]
    for dtype in {torch.float32, torch.float64, torch.bfloat16} - {
        *EAGER_FALLS_SHORT.get(name, ())
    }:
        inputs = inputs_for(shapes, dtype)
        with contextlib.suppress(*[NotJudged] * (dtype == torch.bfloat16)):
            assert_conforms(formula, formula(*inputs), *inputs)


_ALWAYS = ("conv, batch norm, relu, conv, batch norm", "linear, sum")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in _ALWAYS else nightly) for name in SHORT]
)
@torch.no_grad()
def test_a_short_formula_in_bfloat16_rejects_a_tenth(name):
    model, x = short.with_input(name, "normal", torch.bfloat16)
    assert_conforms(model, model(x), x)
    with pytest.raises(AssertionError):
        assert_conforms(model, model(x) * 1.1, x)


@pytest.mark.parametrize("kind", ["constant", "two values", "sorted"])
@torch.no_grad()
def test_equal_values_that_round_alike_may_move_their_sum(always_sampled, kind):
    x = torch.from_numpy(DATA[kind](np.random.default_rng(0), (32, 2048))).bfloat16()
    formula = lambda x: (x * 0.3 * 1.7).sum(-1)  # noqa: E731
    truth, wide = benchmark.truth_of(formula, x), x.float()
    partly = [((x * 0.3).float() * 1.7).sum(-1), (wide * 0.3 * 1.7).bfloat16().sum(-1)]
    assert not any(benchmark.judged(truth, y.bfloat16()).parts for y in (formula(x), *partly))


def test_the_gradient_of_a_query_in_bfloat16_may_not_be_a_twentieth_off():
    def gradient(q, k, v, cotangent):
        q = q.detach().requires_grad_()
        return torch.autograd.grad(F.scaled_dot_product_attention(q, k, v), q, cotangent)[0]

    inputs = torch.randn(4, 1, 2, 32, 32).bfloat16().unbind()
    assert_conforms(gradient, gradient(*inputs), *inputs)
    with pytest.raises(AssertionError):
        assert_conforms(gradient, gradient(*inputs) * 1.05, *inputs)
