import numpy as np
from mpmath import mp, mpf

from tests.oracles import each, gradient


def bessel_i1e(input):
    return each(lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), input)


def sigmoid(input):
    return each(lambda x: 1 / (1 + mp.exp(-x)), input)


def exp(input):
    return each(mp.exp, input)


def neg(input):
    return each(lambda x: -x, input)


def relu(input):
    return each(lambda x: (x + abs(x)) / 2, input)


def ones_like(input):
    return each(lambda x: mpf(1), input)


def exp_grad(grad_output, input):
    return _elementwise_gradient(exp, input, grad_output)


def relu_grad(grad_output, input):
    # A central difference would give 1/2 at the kink, where the op is defined as 0.
    return _elementwise_gradient(relu, input, grad_output * (input != 0))


def prelu(input, weight):
    result = np.empty(input.shape, object)
    for at in np.ndindex(input.shape):
        slope = weight.flat[at[1] if weight.size > 1 else 0]
        result[at] = max(input[at], 0) + slope * min(input[at], 0)
    return result


def _elementwise_gradient(forward, input, grad_output):
    # The unary plus rounds off the noise of the differences, which an exact op has no bound for.
    return each(lambda x, g: +gradient(forward, np.array([x]), g)[0], input, grad_output)
