import numpy as np
from mpmath import mp, mpf

from tests.oracles import NAN, each, gradient, reduce, total


def _log_softmax(x, axis):
    shifted = x - np.max(x, axis, keepdims=True)
    return shifted - each(mp.log, np.sum(each(_exp, shifted), axis, keepdims=True))


def _exp(x):
    """Cut off far below anything that float64 can show, since mpmath is slow at huge exponents."""
    return mp.exp(x) if x > -5000 else mpf(0)


def _over_targets(log_p, target, weight, reduction, ignore_index, smoothing):
    log_p = np.moveaxis(log_p, min(log_p.ndim - 1, 1), -1)
    classes = log_p.shape[-1]
    weight = [mpf(1)] * classes if weight is None else weight
    terms, divisor = np.full(target.shape, mpf(0), object), []
    for at in np.ndindex(target.shape):
        if target[at] != ignore_index:
            row = log_p[at]
            shares = [
                (1 - smoothing) * int(c == target[at]) + smoothing / classes for c in range(classes)
            ]
            terms[at] = -mp.fsum(q * w * x for q, w, x in zip(shares, weight, row, strict=True))
            divisor.append(weight[target[at]])
    if reduction == "none":
        return terms
    count = mp.fsum(divisor) if reduction == "mean" else 1
    return np.asarray(total(terms) / count if count else NAN, object)


def nll_loss(input, target, weight, reduction, ignore_index):
    return _over_targets(input, target, weight, reduction, ignore_index, mpf(0))


def cross_entropy(input, target, weight, reduction, ignore_index, label_smoothing):
    log_p = _log_softmax(input, min(input.ndim - 1, 1))
    if target.shape == input.shape:
        return _over_probabilities(log_p, target, weight, reduction, mpf(label_smoothing))
    return _over_targets(log_p, target, weight, reduction, ignore_index, mpf(label_smoothing))


def _over_probabilities(log_p, target, weight, reduction, smoothing):
    log_p, target = (np.moveaxis(x, min(x.ndim - 1, 1), -1) for x in (log_p, target))
    shares = (target * (1 - smoothing) + smoothing / target.shape[-1]) * (
        1 if weight is None else weight
    )
    return reduce(np.asarray(-np.sum(shares * log_p, -1), object), reduction)


def cross_entropy_grad(grad_output, input, target, weight, **attributes):
    slopes = gradient(lambda x: cross_entropy(x, target, weight, **attributes), input, grad_output)
    if target.shape == input.shape:
        return slopes
    # An ignored position has no influence even on a mean that is NaN.
    return np.where(np.expand_dims(target == attributes["ignore_index"], 1), mpf(0), slopes)


def softmax_cross_entropy(logits, labels, axis, reduction, scale):
    log_p = _log_softmax(logits, axis)
    loss = -np.sum(labels * log_p, axis, keepdims=True)
    count = len(logits) if reduction == "mean" else 1
    if reduction != "none":
        loss = np.asarray(total(loss) / count if count else NAN, object)
    return loss, (each(_exp, log_p) - labels) * mpf(scale) / count
