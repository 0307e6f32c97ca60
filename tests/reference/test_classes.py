"""The losses over classes: values derived by hand, identities, domains, and what the bounds accept."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
from conformance.core.case import Case
from conformance.core.dtypes import FLOATS, rounded, widened
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE

ODDS = np.log([[1.0, 3.0], [1.0, 1.0]])  # Probabilities 1/4, 3/4 and 1/2, 1/2.
LOG_2, LOG_4_3 = math.log(2), math.log(4 / 3)


def test_the_mean_divides_by_the_kept_targets_weights():
    x = [[-1, -2], [-3, -4], [np.nan, np.nan]]
    assert reference.nll_loss(x, [0, 1, -100], [1, 3]) == (1 + 12) / 4
    assert_array_equal(
        reference.nll_loss(x, [0, 1, 1], reduction="none", ignore_index=1), [1, 0, 0]
    )
    assert np.isnan(reference.nll_loss(x, [1, 1, 1], ignore_index=1))
    assert np.isnan(reference.cross_entropy(ODDS, [0, 0], [0, 1]))


def test_cross_entropy_by_hand():
    assert_allclose(reference.cross_entropy(ODDS, [1, 0], reduction="none"), [LOG_4_3, LOG_2])
    assert_allclose(reference.cross_entropy(ODDS[0], 0), 2 * LOG_2)
    assert_allclose(reference.cross_entropy([[1e300, 1e300, -np.inf]], [0]), LOG_2)
    assert_allclose(reference.cross_entropy([[0, -100]], [0]), math.exp(-100))
    smoothed = reference.cross_entropy(ODDS[0], 1, [2, 4], label_smoothing=0.5)
    assert_allclose(smoothed, (0.75 * 4 * LOG_4_3 + 0.25 * 2 * 2 * LOG_2) / 4)


def test_the_gradient_by_hand():
    grad = reference.cross_entropy_grad
    assert_allclose(grad(2, ODDS, [1, 0]), [[0.25, -0.25], [-0.5, 0.5]])
    assert_allclose(grad(1, ODDS, [1, -100]), [[0.25, -0.25], [0, 0]])
    assert_allclose(grad(1, ODDS[0], 1, label_smoothing=1.0), [-0.25, 0.25])
    assert_array_equal(grad(1, ODDS, [-100, -100]), np.zeros((2, 2)))


def test_the_fused_op_by_hand():
    loss, backprop = reference.softmax_cross_entropy(ODDS, [[0, 1], [1, 1]], scale=4.0)
    assert_allclose(loss, (LOG_4_3 + 2 * LOG_2) / 2)
    assert_allclose(backprop, [[0.5, -0.5], [-1, -1]])
    loss, _ = reference.softmax_cross_entropy(
        [[0], [-np.inf]], [[1], [0]], axis=0, reduction="none"
    )
    assert_array_equal(loss, [[0]], strict=False)
    assert loss.shape == (1, 1)


def test_one_hot_labels_give_cross_entropy_and_its_gradient():
    rng = np.random.default_rng(0)
    x, t = rng.standard_normal((2, 3, 4)), rng.integers(3, size=(2, 4))
    hot = np.moveaxis(np.eye(3)[t], -1, 1)
    loss, backprop = reference.softmax_cross_entropy(x, hot, axis=1, reduction="sum")
    assert_allclose(loss, reference.cross_entropy(x, t, reduction="sum"))
    assert_allclose(backprop, reference.cross_entropy_grad(1, x, t, reduction="sum"))
    log_p = x - np.log(np.exp(x).sum(1, keepdims=True))
    assert_allclose(loss, reference.nll_loss(log_p, t, reduction="sum"))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("target", lambda: reference.nll_loss(ODDS, [0, 2])),
        ("target", lambda: reference.nll_loss(ODDS, [0, -1])),
        ("target", lambda: reference.cross_entropy(ODDS, [0.0, 1.0])),
        ("target", lambda: reference.cross_entropy(ODDS, [0])),
        ("input", lambda: reference.cross_entropy(1.0, 0)),
        ("weight", lambda: reference.cross_entropy(ODDS, [0, 1], [1])),
        ("label_smoothing", lambda: reference.cross_entropy(ODDS, [0, 1], label_smoothing=1.5)),
        ("grad_output", lambda: reference.cross_entropy_grad([1, 1], ODDS, [0, 1])),
        ("labels", lambda: reference.softmax_cross_entropy(ODDS, [1, 0])),
        ("axis", lambda: reference.softmax_cross_entropy(ODDS, ODDS, axis=2)),
    ],
)
def test_an_error_names_the_argument(name, call):
    with pytest.raises(ValueError, match=f"^{name} "):
        call()


def conforms(formula, dtype, offset):
    """Whether a formula for the first class's loss does, with every step rounded to the dtype."""

    def r(values):
        return widened(rounded(values, dtype))

    x = r(offset + 3 * np.random.default_rng(0).standard_normal((200, 7)))
    m = x.max(1) * (formula != "unshifted")
    with np.errstate(all="ignore"):
        log_sum = r(np.log(r(r(np.exp(r(x - m[:, None]))).sum(1))))
        loss = r(m + log_sum) - x[:, 0] if formula == "logsumexp" else log_sum - r(x[:, 0] - m)
    inputs = {"input": rounded(x, dtype), "target": np.zeros(200, np.int64)}
    attrs = {**reference.cross_entropy.attributes, "reduction": "none"}
    truth = Truth.of(Case(CATALOGUE.ops["cross_entropy"], dtype, inputs, attrs))
    return not judge(truth, Outcome((rounded(loss, dtype),))).divergences


@pytest.mark.parametrize("dtype", FLOATS)
def test_both_stable_formulas_conform_and_an_unshifted_one_does_not(dtype):
    for offset in (0, 800, -800):
        assert conforms("shifted", dtype, offset)
        assert conforms("logsumexp", dtype, offset)
        assert not offset or not conforms("unshifted", dtype, offset)


def test_a_fused_loss_may_add_all_its_terms_in_one_sum():
    inputs = {"logits": np.zeros((512, 512), "f"), "labels": np.full((512, 512), 1 / 512, "f")}
    attrs = {"axis": -1, "reduction": "sum", "scale": 1.0}
    truth = Truth.of(Case(CATALOGUE.ops["softmax_cross_entropy"], "float32", inputs, attrs))
    in_turn = np.cumsum(inputs["labels"] * np.float32(math.log(512)))[-1]

    def divergences(loss):
        return judge(truth, Outcome((np.asarray(loss), np.zeros((512, 512), "f")))).divergences

    assert not divergences(in_turn)
    assert divergences(in_turn * np.float32(1.02))
