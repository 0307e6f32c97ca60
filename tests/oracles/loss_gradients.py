"""L1, the KL divergence of probabilities, and the gradients of the elementwise losses."""

import numpy as np
from mpmath import mp, mpf

from tests.oracles import NAN, each, gradient, losses, reduce, total


def slopes(term, grad_output, reduction, input, *others):
    """Differentiates each term by itself, since a sum can hold terms like e^1e300 beside 1."""

    def slope(g, x, *rest):
        # The unary plus rounds to the caller's precision, which drops the differences' noise.
        return +gradient(lambda v: term(v, *rest), np.asarray(x, object), g).item()

    ones = np.full(input.shape, mpf(1))
    share = np.sum(reduce(ones, reduction)) / max(input.size, 1)
    return each(slope, grad_output * share, input, *others)


def kl_div_grad(grad_output, input, target, reduction, log_target):
    def term(x, t):
        return losses.kl_div(x, t, "none", log_target)

    return slopes(term, grad_output, reduction, input, target)


def kl_div_probs(input, target, reduction):
    terms = each(lambda x, t: t * (mp.log(t) - mp.log(x)) if t else t, input, target)
    if reduction == "batchmean":
        return np.array([reduce(np.asarray(row), "mean").item() for row in terms], object)
    return reduce(terms, reduction)


def kl_div_probs_grad(grad_output, input, target):
    # At 0 the slope is a limit from above, and already past float64 this close to it.
    above = each(lambda x: x or mpf("1e-2000"), input)
    return slopes(lambda x, t: kl_div_probs(x, t, "none"), grad_output, "none", above, target)


def bce_with_logits_grad(grad_output, input, target, weight, pos_weight, reduction):
    def term(x, t, w, q):
        return losses.bce_with_logits(x, t, w, q, "none")

    return slopes(term, grad_output, reduction, input, target, weight, pos_weight)


def l1_loss(input, target, weight, reduction):
    terms = each(
        lambda x, t, w: (max(x, t) - min(x, t)) * w, input, target, 1 if weight is None else weight
    )
    if weight is None or reduction != "mean":
        return reduce(terms, reduction)
    return np.asarray(total(terms) / total(weight) if total(weight) else NAN, object)


def l1_loss_grad(grad_output, input, target, tie):
    """A central difference is 0 at a tie. The positive tie is the slope above the target."""
    if tie == "positive":
        target = each(lambda x, t: t - abs(t) - 1 if x == t else t, input, target)
    return slopes(lambda x, t: l1_loss(x, t, None, "none"), grad_output, "none", input, target)
