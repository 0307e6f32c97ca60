from mpmath import mp

from tests.oracles import each, reduce


def kl_div(input, target, reduction, log_target):
    def term(x, t):
        if log_target:
            return mp.exp(t) * (t - x)
        return t * (mp.log(t) - x) if t else t

    return reduce(each(term, input, target), reduction)


def bce_with_logits(input, target, weight, pos_weight, reduction):
    def term(x, t, w, q):
        return w * (q * t * mp.log1p(mp.exp(-x)) + (1 - t) * mp.log1p(mp.exp(x)))

    weights = (1 if given is None else given for given in (weight, pos_weight))
    return reduce(each(term, input, target, *weights), reduction)
