"""Large attention works in blocks. On tame operands, it and a softmax skip their steps' special cases."""

import tracemalloc

import numpy as np
import pytest

import reference
from benchmarks.formulas.false_alarms import DATA
from conformance.core.dtypes import rounded
from reference.numerics import Precision
from reference.shared import attention, tame_attention, tame_softmax

SHAPE = (2, 3, 70, 24)
_RNG = np.random.default_rng(0)
_SEEN = _RNG.random((2, 1, 70, 70)) < 0.7
VARIANTS = {
    "plain": {},
    "causal": {"is_causal": True},
    "boolean mask": {"attn_mask": _SEEN},
    "added mask": {"attn_mask": np.where(_SEEN, _RNG.integers(-2, 3, (70, 70)), -np.inf)},
    "blind query": {"attn_mask": _SEEN & (np.arange(70) != 40)[:, None]},
}


def operands(dtype, shape=SHAPE):
    return [rounded(x, dtype) for x in np.random.default_rng(1).normal(size=(3, *shape))]


def answer(dtype, inputs, **named):
    return reference.scaled_dot_product_attention.answers(Precision.of(dtype), *inputs, **named)[0]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_quick_bound_is_that_of_the_steps(monkeypatch, dtype, variant):
    steps = answer(dtype, operands(dtype), **VARIANTS[variant])
    monkeypatch.setattr(attention, "_MOST_SCORES", 2500)
    if variant != "blind query":
        monkeypatch.setattr(attention, "attended", lambda *_: pytest.fail("it took the steps"))
    quick = answer(dtype, operands(dtype), **VARIANTS[variant])
    np.testing.assert_allclose(quick.value, steps.value, atol=1e-13)
    some = (steps.bound > 0) & (np.arange(70) > 0)[:, None]  # A lone key has a rule of its own.
    assert 0.7 < np.median(quick.likely[some] / steps.likely[some]) < 1.03
    assert np.min(quick.bound[some] / steps.bound[some]) > 0.5
    assert np.max(quick.bound[some] / steps.bound[some]) < 1.05


@pytest.mark.parametrize("odd", [np.inf, np.nan, 1e30])
def test_operands_that_are_not_tame_take_the_steps_in_blocks(monkeypatch, odd):
    q, k, v = operands("float32")
    k[1, 2, 69, 0] = odd
    whole = answer("float32", (q, k[:, :1], v), is_causal=True), answer("float32", (q, k, v))
    monkeypatch.setattr(attention, "_MOST_SCORES", 2500)
    monkeypatch.setattr(tame_attention, "_LARGEST", 1)
    parts = answer("float32", (q, k[:, :1], v), is_causal=True), answer("float32", (q, k, v))
    for a, b in zip(whole, parts, strict=True):
        np.testing.assert_allclose(a.value, b.value, atol=1e-13)
        np.testing.assert_allclose(a.bound, b.bound, rtol=1e-3)


def test_memory_does_not_grow_with_the_scores():
    inputs = operands("float32", (1, 2, 2048, 64))
    tracemalloc.start()
    answer("float32", inputs, is_causal=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 4 * inputs[0].nbytes


@pytest.mark.parametrize("kind", ["normal", "constant", "sorted", "offset", "two values"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_so_is_that_of_a_softmax(monkeypatch, dtype, kind):
    x = rounded(np.clip(DATA[kind](np.random.default_rng(0), (20, 300)), None, 900), dtype)
    (steps,) = reference.softmax.answers(Precision.of(dtype), x, dim=-1)
    monkeypatch.setattr(tame_softmax, "_LEAST_ELEMENTS", 1)
    monkeypatch.setattr(tame_softmax, "normalising", None)
    (quick,) = reference.softmax.answers(Precision.of(dtype), x, dim=-1)
    np.testing.assert_allclose(quick.value, steps.value, rtol=1e-13)
    np.testing.assert_allclose(quick.bound, steps.bound, rtol=0.02)
    np.testing.assert_allclose(quick.likely, steps.likely, rtol=0.1)
    assert quick.draws == steps.draws
