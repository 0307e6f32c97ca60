"""A long sum is held to the orders that kernels take, and not to the worst one."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from benchmarks.formulas.depth import judged
from benchmarks.formulas.false_alarms import DATA
from benchmarks.formulas.honest import KERNELS, SUMS, welford
from conformance.kernels.expectation import expected_of
from opconform import assert_conforms

MILLION = 10**6
REAL_ORDERS = {k: v for k, v in SUMS.items() if k not in ("ascending", "largest first")}
nightly = pytest.mark.nightly


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def truth_of(formula, *inputs):
    return expected_of(formula, inputs, {}, inputs[0], "").truth


def written_bce(x, t):
    return x.clamp(min=0) - x * t + (-x.abs()).exp().log1p()


@pytest.mark.parametrize(
    ("formula", "spread", "divisor"),
    [
        (lambda x: x.sum(), 0.01, 1),
        pytest.param(lambda x: x.sum(), 0.1, 1, marks=nightly),
        pytest.param(lambda x: x.mean(), 0.1, MILLION, marks=nightly),
        pytest.param(lambda x: x.sum() / MILLION, 0.1, MILLION, marks=nightly),
        pytest.param(lambda x: x @ torch.ones_like(x), 0.1, 1, marks=nightly),
    ],
)
def test_values_near_one_may_not_lose_a_thousandth_of_their_terms(formula, spread, divisor):
    x = 1 + spread * torch.randn(MILLION)
    truth = truth_of(formula, x)
    assert [k for k, add in REAL_ORDERS.items() if judged(truth, add(x) / divisor).parts] == []
    assert judged(truth, x[1000:].sum() / divisor).parts


def test_a_sum_by_name_is_as_sharp():
    x = 1 + 0.01 * torch.randn(MILLION)
    assert_conforms("sum", SUMS["sequential"](x), x)
    with pytest.raises(AssertionError, match="inaccurate"):
        assert_conforms("sum", x[1000:].sum(), x)


@pytest.mark.parametrize(
    "op", ["bce_with_logits", pytest.param(lambda x, t: written_bce(x, t).mean(), marks=nightly)]
)
def test_a_mean_loss_may_not_be_a_thousandth_off(op):
    x, t = torch.randn(MILLION), torch.rand(MILLION)
    assert_conforms(op, SUMS["sequential"](written_bce(x, t)) / MILLION, x, t)
    with pytest.raises(AssertionError, match="inaccurate"):
        assert_conforms(op, F.binary_cross_entropy_with_logits(x, t) * 0.999, x, t)


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=() if k in ("constant", "ramp") else nightly) for k in DATA]
)
@pytest.mark.parametrize("name", ["sum", "mean"])
def test_every_real_order_passes_where_the_terms_err_together(name, kind):
    x = torch.from_numpy(np.array(DATA[kind](np.random.default_rng(0), (1, 70_001)), np.float32))
    truth = truth_of(lambda x: getattr(x, name)(-1), x)
    kernels = {k: v for k, v in KERNELS[name].items() if k in (*REAL_ORDERS, "first")}
    assert [k for k, kernel in kernels.items() if judged(truth, kernel(x)).parts] == []


@nightly
def test_a_running_mean_passes_where_it_stalls():
    x = (1 + 0.003 * torch.randn(1, 200_000)).sort().values
    assert_conforms("mean", welford(x)[1], x, dim=-1)
