import numpy as np
from mpmath import mp, mpf

from tests.oracles import NAN, each, total


def lamb_update(grad, v, m, param, beta1, beta2, epsilon, step, weight_decay, use_weight_decay):
    beta1, beta2 = mpf(beta1), mpf(beta2)
    next_m = each(lambda old, g: beta1 * old + (1 - beta1) * g, m, grad)
    next_v = each(lambda old, g: beta2 * old + (1 - beta2) * g**2, v, grad)

    def update(first, second, weight):
        above = first / (1 - beta1**step)
        below = mp.sqrt(second / (1 - beta2**step)) + epsilon
        quotient = above / below if below else above * mp.inf
        return quotient + (weight * weight_decay if use_weight_decay else 0)

    return each(update, next_m, next_v, param), next_v, next_m


def global_avg_pool(input):
    result = np.empty((*input.shape[:-2], 1, 1), object)
    for at in np.ndindex(input.shape[:-2]):
        result[at] = total(input[at]) / input[at].size if input[at].size else NAN
    return result
