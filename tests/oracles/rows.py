"""Reductions and norms, a row at a time."""

import builtins
import itertools

import numpy as np
from mpmath import mp, mpf

from tests.oracles import NAN, each


def _over(function, x, dim, keepdim=True):
    axes = (
        range(x.ndim)
        if dim in (None, ()) or not x.ndim
        else [axis % x.ndim for axis in np.atleast_1d(dim)]
    )
    found = np.empty([1 if axis in axes else size for axis, size in enumerate(x.shape)], object)
    for at in np.ndindex(found.shape):
        found[at] = function(
            list(
                np.ravel(x[tuple(slice(None) if axis in axes else i for axis, i in enumerate(at))])
            )
        )
    return found if keepdim else found.squeeze(tuple(axes))


def _mean(row):
    return mp.fsum(row) / len(row) if row else NAN


def _variance(row, correction=0):
    with mp.workdps(700):
        middle, count = _mean(row), len(row) - correction
        squares = mp.fsum((x - middle) ** 2 for x in row)
        return squares / count if count > 0 else mp.inf if squares else NAN


def _log_total(row):
    top = max(row, default=-mp.inf)
    with mp.workdps(700):
        return top + mp.log(mp.fsum(mp.exp(x - top) for x in row if x - top > -5000))


def sum(input, dim, keepdim):
    return _over(mp.fsum, input, dim, keepdim)


def mean(input, dim, keepdim):
    return _over(_mean, input, dim, keepdim)


def var(input, dim, correction, keepdim):
    return _over(lambda row: _variance(row, correction), input, dim, keepdim)


def amax(input, dim, keepdim):
    return _over(max, input, dim, keepdim)


def argmax(input, dim, keepdim):
    return _over(lambda row: mpf(row.index(max(row))), input, dim, keepdim)


def cumsum(input, dim):
    if not input.size or not input.ndim:
        return input
    return np.apply_along_axis(
        lambda row: np.array(list(itertools.accumulate(row)), object), dim, input
    )


def logsumexp(input, dim, keepdim):
    return _over(_log_total, input, dim, keepdim)


def log_softmax(input, dim):
    with mp.workdps(700):
        return np.asarray(input - logsumexp(input, dim, True), object)


def softmax(input, dim):
    return each(lambda x: mp.exp(x) if x > -5000 else mpf(0), log_softmax(input, dim))


def _over_root(above, below):
    return each(lambda a, b: a / mp.sqrt(b) if b else NAN if not a else a * mp.inf, above, below)


def _standard(x, dim, eps):
    return _over_root(x - _over(_mean, x, dim), _over(_variance, x, dim) + mpf(eps))


def _affine(x, weight, bias, channels=False):
    def spread(values):
        return values.reshape(-1, *[1] * (x.ndim - 2)) if channels else values

    return x * (1 if weight is None else spread(weight)) + (0 if bias is None else spread(bias))


def layer_norm(input, weight, bias, normalized_shape, eps):
    return _affine(_standard(input, tuple(range(-len(normalized_shape), 0)), eps), weight, bias)


def rms_norm(input, weight, normalized_shape, eps):
    squares = _over(_mean, input * input, tuple(range(-len(normalized_shape), 0)))
    return _affine(_over_root(input, squares + mpf(2.0**-52 if eps is None else eps)), weight, None)


def group_norm(input, weight, bias, num_groups, eps):
    groups = input.reshape(len(input), num_groups, int(np.prod(input.shape[1:])) // num_groups)
    return _affine(_standard(groups, 2, eps).reshape(input.shape), weight, bias, channels=True)


def batch_norm(input, running_mean, running_var, weight, bias, eps):
    middle, variance = (x.reshape(-1, *[1] * (input.ndim - 2)) for x in (running_mean, running_var))
    return _affine(_over_root(input - middle, variance + mpf(eps)), weight, bias, channels=True)


def instance_norm(input, running_mean, running_var, weight, bias, use_input_stats, eps):
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps)
    return group_norm(input, weight, bias, input.shape[1], eps)


def normalize(input, p, dim, eps):
    def norm(row):
        sizes = [abs(x) for x in row]
        return (
            max(sizes)
            if p == np.inf
            else builtins.sum((x**p for x in sizes), mpf(0)) ** (1 / mpf(p))
        )

    return each(
        lambda x, size: x / max(size, eps) if size or eps else NAN, input, _over(norm, input, dim)
    )
