"""LAMB's step, as its paper writes it and as fused optimizers do."""

import math
from functools import partial

import numpy as np

from benchmarks.honest.arithmetic import FLUSHED, PLAIN, ROUNDED, WIDE, Arithmetic, kernels
from reference.numerics import Array


def _lamb_update(
    _: Arithmetic,
    grad: Array,
    v: Array,
    m: Array,
    param: Array,
    beta1: float,
    beta2: float,
    epsilon: float,
    step: int,
    weight_decay: float,
    use_weight_decay: bool,
    fused: bool = False,
) -> tuple[Array, Array, Array]:
    first, second = 1 - beta1**step, 1 - beta2**step
    if fused:
        next_m, next_v = m + (1 - beta1) * (grad - m), beta2 * v + (1 - beta2) * grad * grad
        update = (1 / first) * (next_m / (np.sqrt(next_v) / math.sqrt(second) + epsilon))
    else:
        next_m, next_v = beta1 * m + (1 - beta1) * grad, beta2 * v + (1 - beta2) * grad**2
        update = (next_m / first) / (np.sqrt(next_v / second) + epsilon)
    return (update + weight_decay * param if use_weight_decay else update), next_v, next_m


KERNELS = kernels(
    "lamb_update",
    plain=(_lamb_update, WIDE, PLAIN, ROUNDED),
    fused=(partial(_lamb_update, fused=True), PLAIN, FLUSHED),
)
