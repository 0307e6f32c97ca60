"""Each rule of `reference.numerics` against mpmath, and against real evaluation in four dtypes.

A rule is a tracked function, the same function of mpmath numbers, and its honest kernels.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from mpmath import mp, mpf

from benchmarks.honest import orders
from conformance.core.dtypes import FLOATS, numpy_dtype
from reference.numerics import FORMATS, Precision, normalising, selections, sums
from reference.numerics.arithmetic import add, cast, divide, multiply, subtract
from reference.numerics.convolution import Geometry, convolve, convolve_transposed
from reference.numerics.functions import FUNCTIONS, power, sigmoid
from reference.numerics.products import matmul
from reference.numerics.summation import SIGMAS
from reference.numerics.tracked import Tracked

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="needs a wide long double"),
]

DTYPES = st.sampled_from(FLOATS)
RANDOM = st.integers(0, 2**32).map(np.random.default_rng)
SHARE = 1 / 64  # Of a radius, that the reference's own arithmetic may take.


def seeded(examples):
    """A seed has no simpler form, so nothing is shrunk."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture(autouse=True)
def quiet_and_precise():
    with np.errstate(all="ignore"), mp.workdps(60):
        yield


# Inputs


def edges(rng, shape, info):
    sizes = [0, 0.5, 1, 2, 3, math.pi / 2, math.pi, info.smallest_subnormal, info.tiny, info.max]
    sizes = np.array([*sizes, math.log(info.max), math.sqrt(info.max), math.sqrt(info.tiny)], float)
    near = 1 + float(info.eps) * rng.choice([0, 0, 0, -2, -1, 1], shape)
    return rng.choice(sizes, shape) * near * rng.choice([-1, 1], shape)


def any_size(rng, shape, info):
    exponents = rng.uniform(info.minexp - info.nmant, info.maxexp, shape)
    return np.exp2(exponents) * rng.choice([-1, 1], shape)


def with_specials(rng, shape, info):
    specials = rng.choice([np.inf, -np.inf, np.nan, 0], shape)
    return np.where(rng.random(shape) < 0.2, specials, rng.normal(size=shape))


KINDS = {
    "normal": lambda rng, shape, info: rng.normal(size=shape) * rng.choice([0.1, 1, 8, 40]),
    "positive": lambda rng, shape, info: rng.random(shape),
    "constant": lambda rng, shape, info: np.full(shape, rng.normal()),
    "offset": lambda rng, shape, info: rng.normal(size=shape) / 16 + rng.choice([1, 100]),
    "sorted": lambda rng, shape, info: np.sort(rng.normal(size=shape), None).reshape(shape),
    "heavy": lambda rng, shape, info: rng.standard_cauchy(shape) ** 3,
    "whole": lambda rng, shape, info: rng.integers(-4, 5, shape),
    "tiny": lambda rng, shape, info: rng.normal(size=shape) * float(info.tiny),
    "huge": lambda rng, shape, info: rng.uniform(-1, 1, shape) * float(info.max),
    "any size": any_size,
    "edges": edges,
    "special": with_specials,
}


def drawn(rng, dtype, shape, kinds=tuple(KINDS)):
    """Numbers of the dtype: of one kind, or of two mixed."""
    kind = numpy_dtype(dtype)
    first, second = (KINDS[k](rng, shape, ml_dtypes.finfo(kind)) for k in rng.choice(kinds, 2))
    return np.where(rng.random(shape) < rng.choice([0, 0.5]), second, first).astype(kind)


def exactly(held):
    p = Precision.of(held.dtype.name)
    return Tracked.exact(p, p.real("held", held))


def around(rng, held):
    """An operand for which a kernel holds `held`: at an end of its interval, or inside."""
    x = exactly(held)
    width = rng.choice([0, x.p.u, 30 * x.p.u, 1e-2, 0.7, 3])
    if not width:
        return x
    sizes = np.where(rng.random(x.shape) < 0.8, x.size, 1) * np.isfinite(x.value)
    radius = width * sizes * (rng.random(x.shape) < 0.9)
    value = np.asarray(x.value + radius * rng.choice([-1, 1, rng.uniform(-1, 1)], x.shape))
    radius = radius + np.where(radius > 0, 4 * np.spacing(x.size + radius), 0)  # The sum rounded.
    return Tracked(value, x.p, radius, radius * rng.choice([1, 1 / 2]), frozenset([object()]))


# Verdicts


def strays(found, actual):
    """Where the judge would accuse a result: outside the radius, or beyond six likely errors."""
    answer, actual = found.bounded(), found.p.real("actual", actual)
    assert actual.shape == answer.value.shape
    limit = np.minimum(answer.bound, SIGMAS * answer.likely) * (1 + 2.0**-10)
    near = np.isfinite(actual + answer.value) & (np.abs(actual - answer.value) <= limit)
    same = (actual == answer.value) | (np.isnan(actual) & np.isnan(answer.value))
    return ~(near | same | (answer.overflows & ~np.isfinite(actual))) | np.isnan(limit)


def assert_holds(found, actual, *operands):
    wrong = strays(found, actual)
    assert not wrong.any(), described(found, actual, tuple(np.argwhere(wrong)[0]), operands)


def described(found, actual, at, operands):
    def element(x, at):
        fields = (np.broadcast_to(a, x.shape)[at] for a in (x.value, x.radius, x.likely))
        return "{!s} ± {!s} (likely {!s})".format(*fields)

    inputs = [element(x, at if x.shape == found.shape else ...) for x in operands]
    return f"{np.asarray(actual)[at]} is not {element(found, at)} at {at}, from {inputs}"


def to_mp(value):
    if not np.isfinite(value):
        return mpf(float(value))
    fraction, exponent = np.frexp(np.longdouble(value))
    return mp.ldexp(int(np.ldexp(fraction, 64)), int(exponent) - 64)


def each(function):
    return lambda *arrays: np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def real(function):
    """Elementwise, and NaN outside the domain."""

    def guarded(*numbers):
        try:
            found = function(*numbers)
        except ZeroDivisionError:
            return mp.nan
        return mp.nan if isinstance(found, mp.mpc) else mpf(found)

    return each(guarded)


def assert_encloses(found, exact, share, operands):
    """An infinite radius or value claims nothing here; the kernels' test covers those."""
    exact, radius = np.asarray(exact, object), np.broadcast_to(found.radius, found.shape)
    assert exact.shape == found.shape
    judged = np.isfinite(radius) & (np.abs(found.value) <= found.p.storage.largest)
    for at in map(tuple, np.argwhere(judged)):
        value = to_mp(found.value[at])
        slack = abs(value) * 4 * to_mp(np.finfo(found.p.work).eps) + SHARE * found.p.tiny
        assert abs(exact[at] - value) <= share * to_mp(radius[at]) + slack, described(
            found, exact, at, operands
        )


# Honest kernels


def wide(array):
    return array.astype(np.float64 if array.dtype == np.float64 else np.float32)


def widely(function):
    """Evaluated in the accumulator, and rounded once."""
    return lambda *held: np.asarray(function(*map(wide, held))).astype(held[0].dtype)


def flushed(array):
    storage = FORMATS[array.dtype.name]
    small = storage.may_flush & (np.abs(wide(array)) < storage.smallest_normal)
    return np.where(small, np.zeros_like(array), array)


def by_size(terms, sign):
    order = np.argsort(sign * np.abs(terms), -1)
    return orders.sequential(np.take_along_axis(terms, order, -1))


def or_zero(order):
    return lambda terms: order(terms) if terms.shape[-1] else terms.sum(-1)


ORDERS = [
    or_zero(order)
    for order in (
        orders.numpy_sum,
        orders.sequential,
        orders.backwards,
        orders.pairwise,
        orders.kahan,
        functools.partial(orders.lanes, width=8),
        functools.partial(by_size, sign=1),
        functools.partial(by_size, sign=-1),
        lambda terms: orders.sequential(np.sort(terms, -1)),
    )
]


def prefixes(x, reduce):
    return np.stack([reduce(x[..., : i + 1]) for i in range(x.shape[-1])] or [x.sum(-1)], -1)[
        ..., : x.shape[-1]
    ]


def scanned(x, join):
    """By doubling, as a GPU does."""
    for step in (1 << i for i in range(x.shape[-1].bit_length())):
        x = np.concatenate([x[..., :step], join(x[..., step:], x[..., :-step])], -1)
    return x


def scattered(order, base, terms):
    """Term i goes to element i modulo their number."""
    rows = [np.concatenate([base[i : i + 1], terms[i :: len(base)]]) for i in range(len(base))]
    return np.array([order(row) for row in rows], base.dtype)


def dotted(order, a, b):
    return order(a[..., :, None, :] * np.swapaxes(b, -1, -2)[..., None, :, :])


def shifted(x):
    return x - x.max(-1, keepdims=True)


def softmax(order, x, exp=np.exp):
    weights = exp(shifted(x))
    return weights / order(weights)[..., None]


def log_softmax(order, x, exp=np.exp, log=np.log):
    return shifted(x) - log(order(exp(shifted(x))))[..., None]


def logsumexp(order, x, exp=np.exp, log=np.log):
    top = x.max(-1)
    top = np.where(abs(top) == np.inf, 0 * np.ones_like(top), top)
    return log(order(exp(x - top[..., None]))) + top


def online_softmax(x):
    top, whole = np.full_like(x[..., 0], np.finfo(x.dtype).min), np.zeros_like(x[..., 0])
    for column in np.moveaxis(x, -1, 0):
        before, top = top, np.maximum(top, column)
        whole = whole * np.exp(before - top) + np.exp(column - top)
    return np.exp(x - top[..., None]) / whole[..., None]


def mean(order, x):
    return order(x) / x.shape[-1]


def variance(order, x):
    return mean(order, (x - mean(order, x)[..., None]) ** 2)


def welford(x):
    middle = squares = np.zeros_like(x[..., 0])
    for count, column in enumerate(np.moveaxis(x, -1, 0), 1):
        step = column - middle
        middle = middle + step / count
        squares = squares + step * (column - middle)
    return squares / x.shape[-1]


def two_branch_sigmoid(x):
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def from_math(function):
    return lambda x: np.vectorize(function, otypes=[float])(x).astype(x.dtype)


def multiplied(x, exponent):
    """In the dtype, step by step."""
    found = functools.reduce(operator.mul, [x] * abs(exponent), np.ones_like(x))
    return found if exponent >= 0 else np.ones_like(x) / found


# The rules


def elementwise(count):
    return lambda rng, most: [[(), (0,), *[(most,)] * 8][rng.integers(10)]] * count


def length(rng, most, least=0):
    return max(int(rng.choice([0, 1, 2, 3, 5, 17, most // 8, most // 3, most])), least)


def rows(least=0, longest=math.inf):
    return lambda rng, most: [(3, min(length(rng, most, least), most, longest))]


def matrices(rng, most):
    depth = length(rng, most)
    return [(2, 2, depth), (depth, rng.choice([0, 1, 3, 3, 3]))]


ONE_OPERAND = elementwise(1)


@dataclass(frozen=True)
class Rule:
    tracked: Callable
    exact: Callable
    kernels: list
    shapes: Callable = ONE_OPERAND


def binary(tracked, exact, *kernels):
    return Rule(tracked, real(exact), [*map(widely, kernels)], elementwise(2))


def unary(tracked, exact, *kernels):
    return Rule(tracked, real(exact), [*map(widely, kernels)])


def summing(tracked, formula, shapes, *others, **functions):
    """`formula` takes an order of summation first."""
    kernels = [*(functools.partial(formula, order) for order in ORDERS), *others]
    exact = functools.partial(formula, lambda terms: np.asarray(terms.sum(-1)), **functions)
    return Rule(tracked, exact, [*map(widely, kernels)], shapes)


def clipped(function, limit=20000):
    """mpmath takes very long, or refuses, far past where every format has saturated."""
    return lambda x: function(max(min(x, limit), -limit))


def mp_power(x, y):
    return mp.inf if x and y * mp.log(abs(x)) > 20000 else x**y


def whole_power(exponent):
    kernels = [widely(lambda x: x**exponent), lambda x: multiplied(x, exponent)]
    kernels = kernels if abs(exponent) <= 3 else kernels[:1]
    return Rule(lambda x: power(x, exponent), real(lambda x: x**exponent), kernels)


def comparing(test):
    return binary(functools.partial(selections.compare, test), test, test)


def stepping(function, exact):
    return unary(functools.partial(selections.stepped, function), exact, function)


def chosen(x, y):
    return selections.where(selections.compare(np.less, x, y), multiply(x, x), y)


def ordered(x, descending):
    return np.sort(x, -1)[..., :: -1 if descending else 1]


def sorting(descending):
    formula = functools.partial(ordered, descending=descending)
    return Rule(lambda x: selections.in_order(x, descending)[0], formula, [widely(formula)], rows())


def placing(tracked, formula, *others):
    return Rule(tracked, formula, [lambda x, f=f: f(wide(x)) for f in (formula, *others)], rows(1))


EXP, LOG = real(clipped(mp.exp)), real(mp.log)
ARCS = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
PLAIN = ("log", "log10", "log1p", "sqrt", "sin", "cos", "tan")
RULES = {
    "add": binary(add, operator.add, operator.add),
    "subtract": binary(subtract, operator.sub, operator.sub),
    "multiply": binary(multiply, operator.mul, operator.mul),
    "divide": binary(divide, operator.truediv, operator.truediv, lambda a, b: a * (1 / b)),
    "constant": Rule(
        lambda x: multiply(x, 0.1),
        real(lambda x: x * 0.1),
        [widely(lambda x: x * 0.1), lambda x: x * x.dtype.type(0.1)],
    ),
    **{name: unary(FUNCTIONS[name], getattr(mp, name), getattr(np, name)) for name in PLAIN},
    **{
        name: unary(FUNCTIONS[name], clipped(getattr(mp, name)), getattr(np, name))
        for name in ("expm1", "sinh", "cosh", "tanh")
    },
    **{
        f"a{name}": unary(FUNCTIONS[f"a{name}"], getattr(mp, f"a{name}"), getattr(np, f"arc{name}"))
        for name in ARCS
    },
    **{
        name: unary(FUNCTIONS[name], clipped(getattr(mp, name)), from_math(getattr(math, name)))
        for name in ("erf", "erfc")
    },
    "log2": unary(FUNCTIONS["log2"], lambda x: mp.log(x, 2), np.log2),
    "exp2": unary(FUNCTIONS["exp2"], clipped(lambda x: 2 ** mpf(x)), np.exp2),
    "exp": unary(
        FUNCTIONS["exp"], clipped(mp.exp), np.exp, lambda x: np.exp2(x * math.log2(math.e))
    ),
    "rsqrt": unary(FUNCTIONS["rsqrt"], lambda x: 1 / mp.sqrt(x), lambda x: 1 / np.sqrt(x)),
    "sigmoid": unary(
        sigmoid,
        clipped(lambda x: 1 / (1 + mp.exp(-x))),
        lambda x: 1 / (1 + np.exp(-x)),
        two_branch_sigmoid,
    ),
    "power": binary(
        power,
        mp_power,
        np.power,
        lambda x, y: np.where((x > 0) & np.isfinite(x + y), np.exp(y * np.log(x)), x**y),
    ),
    **{f"power {exponent}": whole_power(exponent) for exponent in (-3, -2, -1, 0, 1, 2, 3, 7)},
    **{test.__name__: comparing(test) for test in (operator.lt, operator.ge, operator.eq)},
    "maximum": binary(selections.maximum, max, np.maximum),
    "minimum": binary(selections.minimum, min, np.minimum),
    "where": binary(
        chosen, lambda x, y: x * x if x < y else y, lambda x, y: np.where(x < y, x * x, y)
    ),
    "floor": stepping(np.floor, mp.floor),
    "round": stepping(np.rint, mp.nint),
    "sign": stepping(np.sign, mp.sign),
    "largest": summing(lambda x: selections.largest(x, -1), lambda _, x: x.max(-1), rows(1)),
    "place of largest": placing(
        lambda x: selections.place_of_largest(x, -1), lambda x: x.argmax(-1)
    ),
    "rising": sorting(descending=False),
    "falling": sorting(descending=True),
    "rising places": placing(
        lambda x: selections.in_order(x, False)[1],
        lambda x: np.argsort(x, kind="stable"),
        np.argsort,
    ),
    "falling places": placing(
        lambda x: selections.in_order(x, True)[1],
        lambda x: x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1],
        lambda x: np.argsort(x)[..., ::-1],
    ),
    "total": summing(sums.total, lambda order, x: order(x), rows()),
    "mean": summing(sums.mean, mean, rows(1), lambda x: orders.sequential(x * (1 / x.shape[-1]))),
    "running total": Rule(
        sums.running_total,
        lambda x: np.cumsum(x, -1),
        [widely(lambda x: np.cumsum(x, -1)), widely(lambda x: scanned(x, np.add))],
        rows(),
    ),
    "running product": Rule(
        sums.running_product,
        lambda x: np.cumprod(x, -1),
        [
            widely(lambda x: np.cumprod(x, -1)),
            lambda x: scanned(x, np.multiply),
            widely(lambda x: prefixes(x, lambda some: np.cumprod(some[..., ::-1], -1)[..., -1])),
        ],
        rows(longest=40),
    ),
    "scattered total": summing(
        lambda base, x: sums.scattered_total(base, x, np.arange(x.shape[0]) % 3),
        scattered,
        lambda rng, most: [(3,), (length(rng, most),)],
    ),
    "matmul": summing(matmul, dotted, matrices, np.matmul),
    "softmax": summing(normalising.softmax, softmax, rows(1, 200), online_softmax, exp=EXP),
    "log softmax": summing(normalising.log_softmax, log_softmax, rows(1), exp=EXP, log=LOG),
    "logsumexp": summing(normalising.logsumexp, logsumexp, rows(1), exp=EXP, log=LOG),
    "variance": summing(
        lambda x: normalising.moments(x)[0][..., 0], variance, rows(1, 200), welford
    ),
    "mean of moments": summing(lambda x: normalising.moments(x)[1][..., 0], mean, rows(1)),
}


def check_exact(rule, dtype, rng):
    held = [drawn(rng, dtype, shape) for shape in rule.shapes(rng, 12)]
    held = [np.where(np.isfinite(x), x, np.ones_like(x)) for x in held]
    operands = [around(rng, x) for x in held]
    found = rule.tracked(*operands)
    middles = [each(to_mp)(x.value) for x in operands]
    radii = [each(to_mp)(np.broadcast_to(x.radius, x.shape)) for x in operands]
    assert_encloses(found, rule.exact(*middles), SHARE, operands)
    end = 1 - 2.0**-30  # The reference rounds an interval's ends.
    for steps in ([-end], [end], [-end, end], rng.uniform(-1, 1, 8)):
        moved = [
            np.asarray(middle + radius * rng.choice(steps, middle.shape))
            for middle, radius in zip(middles, radii, strict=True)
        ]
        assert_encloses(found, rule.exact(*moved), 1 + 2.0**-10, operands)


def check_kernels(rule, dtype, rng):
    held = [drawn(rng, dtype, shape) for shape in rule.shapes(rng, 600)]
    results = [kernel(*held) for kernel in rule.kernels]
    for operands in ([*map(exactly, held)], [around(rng, x) for x in held]):
        found = rule.tracked(*operands)
        for result in results:
            assert_holds(found, result, *operands)


def test_every_function_has_a_rule():
    assert set(FUNCTIONS) <= set(RULES)


@pytest.mark.parametrize("name", RULES)
@seeded(5)
@given(RANDOM)
def test_the_exact_result_stays_inside_the_radius(name, rng):
    for dtype in FLOATS:
        check_exact(RULES[name], dtype, rng)


@pytest.mark.parametrize("name", RULES)
@seeded(15)
@given(RANDOM)
def test_honest_kernels_stay_inside_the_radius_and_the_likely_error(name, rng):
    for dtype in FLOATS:
        check_kernels(RULES[name], dtype, rng)


@pytest.mark.parametrize(("old", "new"), [*itertools.permutations(FLOATS, 2)])
@seeded(10)
@given(RANDOM)
def test_a_cast_may_round_flush_or_be_skipped(old, new, rng):
    held = drawn(rng, old, (200,))
    for x in (exactly(held), around(rng, held)):
        found, result = cast(x, Precision.of(new)), held.astype(numpy_dtype(new))
        assert np.array_equal(found.value, x.value, equal_nan=True)
        for actual in (result, held):
            assert_holds(found, actual, x)


STEPS = [
    name for name, rule in RULES.items() if len(rule.shapes(np.random.default_rng(0), 1)[0]) < 2
]
STEPS.remove("scattered total")


@seeded(400)
@given(DTYPES, st.lists(st.sampled_from(STEPS), min_size=2, max_size=5), st.booleans(), RANDOM)
def test_a_chain_of_steps(dtype, names, flushes, rng):
    """Each step takes the last result, and any earlier one, so errors meet themselves."""
    keep = flushed if flushes else np.asarray
    held = [keep(drawn(rng, dtype, (200,))) for _ in range(2)]
    found = [*map(exactly, held)]
    for rule in map(RULES.get, names):
        places = rng.permutation([-1, rng.integers(len(held))][: len(rule.shapes(rng, 1))])
        kernel = rule.kernels[rng.integers(len(rule.kernels))]
        operands = [found[i] for i in places]
        held.append(keep(kernel(*(held[i] for i in places))))
        found.append(rule.tracked(*operands))
        assert_holds(found[-1], held[-1], *operands)


@seeded(150)
@given(DTYPES, st.sampled_from(sorted(set(RULES) - set(STEPS))), st.sampled_from(STEPS), RANDOM)
def test_a_step_and_then_a_reduction(dtype, last, first, rng):
    step, rule = RULES[first], RULES[last]
    count = len(step.shapes(rng, 1))
    inputs = [[drawn(rng, dtype, shape) for _ in range(count)] for shape in rule.shapes(rng, 100)]
    operands = [step.tracked(*map(exactly, held)) for held in inputs]
    found = rule.tracked(*operands)
    for kernel in rule.kernels:
        assert_holds(found, kernel(*(step.kernels[0](*held) for held in inputs)), *operands)


@seeded(80)
@given(DTYPES, st.integers(3, 6), RANDOM)
def test_a_chain_of_additions_may_be_taken_in_any_order(dtype, count, rng):
    held = [drawn(rng, dtype, (200,)) for _ in range(count)]
    found = functools.reduce(add, map(exactly, held))
    for _ in range(6):
        assert_holds(found, sum(held[i] for i in rng.permutation(count)), *map(exactly, held))


@seeded(80)
@given(DTYPES, RANDOM)
def test_a_bias_may_join_a_sum_at_any_place(dtype, rng):
    terms, bias = drawn(rng, dtype, (8, length(rng, 600))), drawn(rng, dtype, (8, 1))
    found = add(sums.total(exactly(terms)), exactly(bias[:, 0]))
    for order in ORDERS:
        assert_holds(found, widely(order)(np.concatenate([bias, terms], -1)), exactly(bias[:, 0]))


@seeded(60)
@given(DTYPES, RANDOM)
def test_a_norm_may_be_folded_into_a_product_and_a_sum(dtype, rng):
    """Inside a named op the steps are those of the accumulator."""
    shape = (3, length(rng, 200, 1))
    x, weight, bias = (wide(drawn(rng, dtype, shape)) for _ in range(3))
    spread, middle = normalising.moments(exactly(x))
    scale = FUNCTIONS["rsqrt"](add(spread, 1e-5))
    found = normalising.standardised(exactly(x), middle, scale, exactly(weight), exactly(bias))
    for order in ORDERS:
        centre, by = mean(order, x)[:, None], 1 / np.sqrt(variance(order, x)[:, None] + 1e-5)
        assert_holds(found, (x - centre) * by * weight + bias, exactly(x))
        assert_holds(found, x * (by * weight) + (bias - centre * (by * weight)), exactly(x))


@seeded(40)
@given(RANDOM)
def test_a_product_may_cut_its_operands_to_a_declared_precision(rng):
    held = [drawn(rng, "float32", shape, tuple(KINDS)[:7]) for shape in matrices(rng, 600)]
    p = Precision.of("float32", "tf32")
    found = matmul(*(Tracked.exact(p, x) for x in held))
    for half in (0, 1 << 12):
        cut = [((x.view(np.int32) + half) >> 13 << 13).view(np.float32) for x in held]
        assert_holds(found, np.matmul(*cut))


@seeded(12)
@given(st.sampled_from(["total", "mean", "running total", "log softmax"]), RANDOM)
def test_a_long_sum(name, rng):
    for dtype in FLOATS:
        held = drawn(rng, dtype, (1, 20000), tuple(KINDS)[:7])
        found = RULES[name].tracked(exactly(held))
        for kernel in RULES[name].kernels:
            assert_holds(found, kernel(held))


# Convolutions


def taps(at, sizes, window, places):
    """Each output place, with the input places and the filter's places that meet in it."""
    for place in np.ndindex(*places):
        for tap in np.ndindex(*window):
            steps = zip(place, at.stride, tap, at.dilation, at.padding, strict=True)
            read = tuple(i * stride + k * gap - low for i, stride, k, gap, (low, _) in steps)
            if all(0 <= i < size for i, size in zip(read, sizes, strict=True)):
                yield place, read, tap


def convolved(x, weight, bias, at, shape, transposed):
    """Term by term, starting from the bias. The transposed one is the adjoint."""
    found = np.zeros(shape, x.dtype) + bias.reshape(-1, *[1] * (len(shape) - 2))
    sides = (shape[2:], x.shape[2:]) if transposed else (x.shape[2:], shape[2:])
    for place, read, tap in taps(at, sides[0], weight.shape[2:], sides[1]):
        for first, second in np.ndindex(weight.shape[:2]):
            channel = first // (len(weight) // at.groups) * weight.shape[1] + second
            ends = (slice(None), first, *place), (slice(None), channel, *read)
            source, target = ends if transposed else ends[::-1]
            found[target] += x[source] * weight[first, second, *tap]
    return found


@seeded(60)
@given(DTYPES, st.integers(1, 2), st.integers(1, 2), st.booleans(), RANDOM)
def test_a_convolution(dtype, rank, groups, transposed, rng):
    stride, dilation, window = rng.integers(1, 3, (3, rank)).tolist()
    at = Geometry(stride, rng.integers(0, 2, (rank, 2)).tolist(), dilation, groups)
    filters = (2 * groups, 1) if transposed else (groups, 2)
    shapes = (rng.choice([0, 1, 2, 2]), 2 * groups, *[3] * rank), (*filters, *window), (groups,)
    held = [drawn(rng, dtype, shape, tuple(KINDS)[:8]) for shape in shapes]
    held = [np.where(np.isfinite(x), x, np.ones_like(x)) for x in held]
    operands = [around(rng, x) for x in held]
    extra = [[step - 1 for step in stride]] if transposed else []
    found = (convolve_transposed if transposed else convolve)(*operands, at, *extra)
    formula = functools.partial(convolved, at=at, shape=found.shape, transposed=transposed)
    assert_encloses(found, formula(*(each(to_mp)(x.value) for x in operands)), SHARE, [])
    assert_encloses(found, formula(*(each(to_mp)(wide(x)) for x in held)), 1, [])
    assert_holds(found, widely(formula)(*held))


# The radii are tight

DISCRETE = {"lt", "ge", "eq", "floor", "round", "sign", "power 0"}
SMOOTH = [name for name in RULES if name not in DISCRETE and "place" not in name]


def blurred(held, width):
    x = exactly(held)
    return x.within(width * x.size, 1)


def inside_the_domain(name, rng):
    shapes = RULES[name].shapes(rng, 4)
    shapes = [(5,) if name in STEPS else tuple(min(max(n, 2), 4) for n in s) for s in shapes]
    shapes = [(3,), (6,)] if name == "scattered total" else shapes
    return [rng.uniform(0.1, 0.9, shape) + (name == "acosh") for shape in shapes]


# Softmax and the variance add up errors that partly cancel.
LOOSENESS = {"softmax": 5, "log softmax": 5, "variance": 4}


@pytest.mark.parametrize("name", SMOOTH)
def test_an_inherited_radius_is_reached_at_a_corner(name):
    rule, rng = RULES[name], np.random.default_rng(0)
    held = inside_the_domain(name, rng)
    found = rule.tracked(*(blurred(x, 1e-6) for x in held))
    corners = ([x * (1 + 1e-6 * rng.choice([-1, 1], x.shape)) for x in held] for _ in range(400))
    reached = np.max([np.abs(rule.kernels[0](*corner) - found.value) for corner in corners], 0)
    assert np.max(found.radius / reached) <= LOOSENESS.get(name, 1.01)


def share_reached(rule, *held):
    found = rule.tracked(*map(exactly, held))
    errors = [
        np.abs(found.p.real("result", kernel(*held)) - found.value) for kernel in rule.kernels
    ]
    return np.nanmax(errors / found.radius)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", *FUNCTIONS])
def test_a_steps_own_error_is_reached(name, dtype):
    """A function may be 4 ULP off, or 1 in 16 bits, where numpy's are nearly correctly rounded."""
    rule, rng, kind = RULES[name], np.random.default_rng(0), numpy_dtype(dtype)
    held = [np.exp(rng.uniform(-3, 2, 4000)).astype(kind) for _ in rule.shapes(rng, 1)]
    of_function = 2.5 if kind.itemsize == 2 else 32 if "erf" in name else 16
    factor = of_function if name in FUNCTIONS else 2.5 if name == "divide" else 1.1
    assert 1 / factor <= share_reached(rule, *held) <= 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["total", "mean", "running total", "scattered total", "matmul"])
def test_a_sums_radius_is_reached_by_terms_that_it_swallows(name, dtype):
    terms = np.r_[1, np.full(255, FORMATS[dtype].u)].astype(dtype)
    held = {
        "scattered total": [np.ones(3, dtype), terms[1:]],
        "matmul": [terms[None], np.ones((256, 1), dtype)],
    }
    assert 1 / 1.05 <= share_reached(RULES[name], *held.get(name, [terms[None]])) <= 1


@pytest.mark.parametrize(("width", "is_open"), [(0.09, False), (0.11, True)])
@pytest.mark.parametrize("name", ["lt", "floor", "place of largest", "rising places"])
def test_a_choice_is_open_only_where_intervals_overlap(name, width, is_open):
    operands = {"lt": [0.9, 1.1], "floor": [0.9]}.get(name, [[0.9, 1.1]])
    found = RULES[name].tracked(*(exactly(np.array(x)).within(width) for x in operands))
    assert np.all((found.radius > 0) == is_open)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_function_may_be_one_ulp_off_below_the_smallest_number(dtype):
    smallest = ml_dtypes.finfo(numpy_dtype(dtype)).smallest_subnormal
    x = exactly(np.array(math.log(smallest) - 2, numpy_dtype(dtype)))
    assert_holds(FUNCTIONS["exp"](x), smallest, x)


# The tests can fail


def assert_caught(check, rule, dtype):
    def tried():
        for seed in range(40):
            check(rule, dtype, np.random.default_rng(seed))

    with pytest.raises(AssertionError, match=" is not "):
        tried()


def spoiled(name, spoil):
    return replace(RULES[name], tracked=lambda *x: spoil(RULES[name].tracked(*x)))


@pytest.mark.parametrize("name", SMOOTH)
def test_a_rule_that_passes_on_a_part_of_an_error_is_caught(name):
    def tracked(*operands):
        share = 1 / LOOSENESS.get(name, 2)
        return RULES[name].tracked(*(replace(x, radius=share * x.radius) for x in operands))

    assert_caught(check_exact, replace(RULES[name], tracked=tracked), "float64")


@pytest.mark.parametrize("name", ["add", "multiply", "divide", "exp", "total", "matmul"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: replace(x, radius=x.radius / 2),
        lambda x: replace(x, likely=x.likely / 12),
        lambda x: replace(x, likely=np.where(np.isinf(x.likely), x.radius.clip(0, 1), x.likely)),
    ],
    ids=["half the radius", "a twelfth of the likely error", "no overflow"],
)
def test_a_rule_that_claims_too_much_is_caught(name, spoil):
    assert_caught(check_kernels, spoiled(name, spoil), "float16")


@pytest.mark.parametrize("name", ["add", "exp", "total", "softmax"])
def test_a_true_value_that_is_one_rounding_off_is_caught(name):
    rule = spoiled(name, lambda x: replace(x, value=x.value * (1 + x.p.u)))
    assert_caught(check_exact, rule, "float16")
