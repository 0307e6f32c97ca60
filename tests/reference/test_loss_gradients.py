"""L1, the KL divergence of probabilities, and the loss gradients, on values derived by hand."""

import math

import numpy as np
import pytest

import reference
from conformance.core.outcome import Outcome
from conformance.files.cases import case_from
from conformance.judging.judge import Truth, judge

INF, NAN, LOG2 = math.inf, math.nan, math.log(2)
X, T = [[0.25, 0.5], [0.5, 0.0]], [[0.5, 0.5], [1.0, 0.0]]


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("kl_div_grad", (4, X, T), {}, [[-0.5, -0.5], [-1, 0]]),
        ("kl_div_grad", (4, X, T), {"reduction": "batchmean"}, [[-1, -1], [-2, 0]]),
        ("kl_div_grad", (1, [NAN, 0], [0, -INF]), {"log_target": True}, [-0.5, 0]),
        ("kl_div_probs", (X, T), {}, [[LOG2 / 2, 0], [LOG2, 0]]),
        ("kl_div_probs", (X, T), {"reduction": "batchmean"}, [LOG2 / 4, LOG2 / 2]),
        ("kl_div_probs", (0, 1), {}, INF),
        ("kl_div_probs_grad", (np.full((2, 2), 3), X, T), {}, [[-6, -3], [-6, 0]]),
        ("bce_with_logits_grad", (2, [0, INF, -INF, 0], [0, 0, 1, 0.5]), {}, [0.25, 0.5, -0.5, 0]),
        ("bce_with_logits_grad", (1, [math.log(3)], [1], [2], [6]), {}, [-3]),
        ("l1_loss", ([1, -2], [3, 2]), {}, 3),
        ("l1_loss", ([], []), {}, NAN),
        ("l1_loss_grad", ([2, 3, 4], [0, 1, 2], [1, 1, 1]), {}, [-2, 0, 4]),
        ("l1_loss_grad", ([2, 3, 4], [0, 1, 2], [1, 1, 1]), {"tie": "positive"}, [-2, 3, 4]),
    ],
)
def test_values(op, inputs, attrs, expected):
    found = getattr(reference, op)(*inputs, **attrs)
    np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-14, strict=True)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "argument"),
    [
        ("kl_div_grad", ([1], [0], [1]), {}, "grad_output"),
        ("kl_div_grad", (1, [0], [-1]), {}, "target"),
        ("kl_div_probs", ([-1], [1]), {}, "input"),
        ("kl_div_probs_grad", ([1], [1], [-1]), {}, "target"),
        ("bce_with_logits_grad", (1, [0], [1]), {"reduction": "none"}, "grad_output"),
        ("l1_loss", ([0], [1]), {"reduction": "batchmean"}, "reduction"),
        ("l1_loss_grad", ([1], [NAN], [1]), {}, "input"),
        ("l1_loss_grad", ([1], [INF], [INF]), {}, "target"),
        ("l1_loss_grad", ([1], [0], [1]), {"tie": "negative"}, "tie"),
    ],
)
def test_domain_errors_name_the_argument(op, inputs, attrs, argument):
    with pytest.raises(ValueError, match=f"^{argument} "):
        getattr(reference, op)(*inputs, **attrs)


def test_the_two_kl_divergences_agree_through_the_logarithm():
    g, x, t = np.random.default_rng(0).random((3, 4, 5))
    np.testing.assert_allclose(
        reference.kl_div_probs(x, t), reference.kl_div(np.log(x), t, reduction="none"), atol=1e-14
    )
    np.testing.assert_allclose(
        reference.kl_div_probs_grad(g, x, t),
        reference.kl_div_grad(g, np.log(x), t, reduction="none") / x,
    )


@pytest.mark.parametrize(
    ("op", "right", "wrong"), [("kl_div_probs_grad", -2, 2), ("l1_loss_grad", 0, 2)]
)
def test_the_other_convention_does_not_conform(op, right, wrong):
    inputs = {"grad_output": [2], "input": [0.5], "target": [0.5]}
    truth = Truth.of(case_from({"op": op, "dtype": "float32", "inputs": inputs}))
    assert not judge(truth, Outcome((np.float32([right]),))).divergences
    assert judge(truth, Outcome((np.float32([wrong]),))).divergences
