"""One step of ONNX's optimisers, for one tensor. Each gives it and its statistics anew."""

import functools

from reference.numerics import Tracked
from reference.numerics.arithmetic import Operand, add, divide, multiply, subtract
from reference.numerics.functions import FUNCTIONS, power

_root = FUNCTIONS["sqrt"]


def momentum(
    rate: Tracked,
    step: int,
    x: Tracked,
    gradient: Tracked,
    velocity: Tracked,
    *,
    alpha: float,
    beta: float,
    norm_coefficient: float,
    mode: str,
) -> tuple[Tracked, ...]:
    g = add(multiply(x, norm_coefficient), gradient)
    velocity = add(multiply(velocity, alpha), multiply(g, beta if step > 0 else 1))
    direction = add(g, multiply(velocity, alpha)) if mode == "nesterov" else velocity
    return subtract(x, multiply(direction, rate)), velocity


def adagrad(
    rate: Tracked,
    step: int,
    x: Tracked,
    gradient: Tracked,
    squares: Tracked,
    *,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
) -> tuple[Tracked, ...]:
    rate = divide(rate, add(multiply(Tracked.constant(rate.p, decay_factor), step), 1))
    g = add(multiply(x, norm_coefficient), gradient)
    squares = add(squares, multiply(g, g))
    return subtract(x, divide(multiply(g, rate), add(_root(squares), epsilon))), squares


def adam(
    rate: Tracked,
    step: int,
    x: Tracked,
    gradient: Tracked,
    mean: Tracked,
    squares: Tracked,
    *,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
) -> tuple[Tracked, ...]:
    constant = functools.partial(Tracked.constant, x.p)

    def rest(share: Operand) -> Tracked:
        return subtract(constant(1), share)

    g = add(multiply(x, norm_coefficient), gradient)
    mean = add(multiply(mean, alpha), multiply(g, rest(alpha)))
    squares = add(multiply(squares, beta), multiply(multiply(g, g), rest(beta)))
    if step > 0:
        first, second = (rest(power(constant(each), step)) for each in (alpha, beta))
        rate = divide(multiply(rate, _root(second)), first)
    moved = subtract(x, divide(multiply(mean, rate), add(_root(squares), epsilon)))
    return multiply(moved, rest(norm_coefficient_post)), mean, squares
