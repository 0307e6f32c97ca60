import numpy as np
from mpmath import mp, mpf

from tests.oracles import each

# Each with the defaults of what it takes from the alphas and the betas.
FUNCTIONS = {
    "sigmoid": (lambda x: 1 / (1 + mp.exp(min(-x, 10**6))), []),
    "tanh": (mp.tanh, []),
    "relu": (lambda x: max(x, mpf(0)), []),
    "softsign": (lambda x: x / (1 + abs(x)), []),
    "softplus": (lambda x: max(x, 0) + mp.log1p(mp.exp(-abs(x))), []),
    "leakyrelu": (lambda x, a: x if x >= 0 else a * x, [0.01]),
    "elu": (lambda x, a: x if x >= 0 else a * mp.expm1(x), [1]),
    "thresholdedrelu": (lambda x, a: x if x >= a else mpf(0), [1]),
    "hardsigmoid": (lambda x, a, b: min(max(a * x + b, mpf(0)), mpf(1)), [0.2, 0.5]),
    "affine": (lambda x, a, b: a * x + b, [None, None]),
    "scaledtanh": (lambda x, a, b: a * mp.tanh(b * x), [None, None]),
}


def _functions(activations, alphas, betas, clip):
    left = [list(alphas), list(betas)]

    def made(name):
        function, defaults = FUNCTIONS[name]
        taken = [mpf(left[i].pop(0) if left[i] else usual) for i, usual in enumerate(defaults)]
        limit = mp.inf if clip is None else mpf(clip)
        return lambda values: each(lambda x: function(max(-limit, min(x, limit)), *taken), values)

    return [made(name) for name in activations]


def _times(matrix, vector):
    return np.array([mp.fdot(row, vector) for row in matrix], object)


def _layer(
    step,
    count,
    initial,
    input,
    weight,
    recurrence,
    bias,
    lengths,
    direction,
    batch_first,
    sequence,
    **activated,
):
    """One sequence in one direction at a time. A step takes `count` activations."""
    if batch_first:
        input, initial = (
            input.swapaxes(0, 1),
            [x if x is None else x.swapaxes(0, 1) for x in initial],
        )
    (steps, batch, _), (ways, rows, width) = input.shape, recurrence.shape
    functions = _functions(**activated) * 2
    bias = np.full((ways, 2 * rows), mpf(0)) if bias is None else bias
    every = np.full((steps, ways, batch, width), mpf(0))
    last = np.full((len(initial), ways, batch, width), mpf(0))
    for way, row in np.ndindex(ways, batch):
        state = [np.full(width, mpf(0)) if x is None else x[way, row] for x in initial]
        times = range(steps if lengths is None else lengths[row])
        for at in reversed(times) if way or direction == "reverse" else times:
            fed = _times(weight[way], input[at, row]) + bias[way, :rows]
            own = functions[way * count :][:count]
            state = step(way, fed, recurrence[way], bias[way, rows:], *own, *state)
            every[at, way, row], last[:, way, row] = state[0], state
    if batch_first:
        every, last = every.transpose(2, 0, 1, 3), last.swapaxes(1, 2)
    return (every, *last) if sequence else tuple(last)


def lstm(initial_h, initial_c, peepholes, input_forget, **others):
    def step(way, fed, matrix, bias, f, g, k, h, c):
        to_i, to_o, to_f = (0, 0, 0) if peepholes is None else np.split(peepholes[way], 3)
        inward, outward, forget, new = np.split(fed + _times(matrix, h) + bias, 4)
        inward = f(inward + to_i * c)
        c = (1 - inward if input_forget else f(forget + to_f * c)) * c + inward * g(new)
        return f(outward + to_o * c) * k(c), c

    return _layer(step, 3, [initial_h, initial_c], **others)


def gru(initial_h, linear_before_reset, **others):
    def step(way, fed, matrix, bias, f, g, h):
        fed, matrix, bias = (np.split(x, 3) for x in (fed, matrix, bias))
        z, r = (f(fed[i] + _times(matrix[i], h) + bias[i]) for i in (0, 1))
        if linear_before_reset:
            new = g(fed[2] + r * (_times(matrix[2], h) + bias[2]))
        else:
            new = g(fed[2] + _times(matrix[2], r * h) + bias[2])
        return ((1 - z) * new + z * h,)

    return _layer(step, 2, [initial_h], **others)


def rnn(initial_h, **others):
    def step(way, fed, matrix, bias, f, h):
        return (f(fed + _times(matrix, h) + bias),)

    return _layer(step, 1, [initial_h], **others)
