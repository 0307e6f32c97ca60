"""The recurrent layers' bounds: against kernels that err as badly as is honest, and at their edges."""

import math
from dataclasses import replace

import numpy as np
import pytest

import reference
from conformance.judging.judge import Truth
from reference.numerics import Precision, recurrence
from tests.helpers import case, symptoms

ONE_UNIT = {"input": [[[1.0]], [[2.0]]], "weight": [[[1.0]]], "recurrence": [[[0.5]]]}


def lstm_case(steps, width, forgets=(0, 4), gain=1, dtype="float32", steady=False, **attrs):
    rng = np.random.default_rng(0)
    bias = rng.normal(0, 0.2, (1, 8 * width))
    bias[:, 2 * width : 3 * width] += rng.uniform(*forgets, width)
    x = rng.normal(size=(steps, 2, 8))
    return case(
        "lstm",
        dtype,
        attrs,
        input=x[[0] * steps] if steady else x,
        weight=rng.normal(0, 8**-0.5, (1, 4 * width, 8)),
        recurrence=rng.normal(0, gain * width**-0.5, (1, 4 * width, width)),
        bias=bias,
    )


def kernel(given, lean=0.0):
    """In the dtype at each step. Every sigmoid and tanh is off by `lean`."""
    x, (w,), (r,), (b,) = given.inputs.values()
    lean = x.dtype.type(lean)
    h = c = np.zeros((x.shape[1], r.shape[1]), x.dtype)
    every = []
    for step in x:
        *gates, new = np.split(step @ w.T + b[: len(w)] + h @ r.T + b[len(w) :], 4, -1)
        i, o, f = (1 / (1 + np.exp(-each)) + lean for each in gates)
        c = f * c + i * (np.tanh(new) + lean)
        every.append(h := o * (np.tanh(c) + lean))
    return np.stack(every)[:, None], h[None], c[None]


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("forgets", [(0, 4), (8, 16)])
def test_gates_may_lean_by_roundings_of_one_but_not_by_hundreds(forgets, steady):
    given = lstm_case(300, 8, forgets, steady=steady)
    assert not Truth.of(given).is_weak
    for roundings in (-4, 4):
        assert symptoms(given, *kernel(given, roundings * 2.0**-24)) == []
    assert symptoms(given, *kernel(given, 1000 * 2.0**-24)) != []


@pytest.mark.parametrize(("dtype", "steps"), [("float16", 6), ("float64", 300)])
def test_other_dtypes_are_judged_at_their_own_precision(dtype, steps):
    given = lstm_case(steps, 8, dtype=dtype)
    every, *last = kernel(given)
    assert (Truth.of(given).is_weak, symptoms(given, every, *last)) == (False, [])
    assert symptoms(given, every * (1 + 500 * Precision.of(dtype).u), *last) != []


def test_chaos_is_never_wrong_and_never_passes_even_where_it_sets_in_late():
    late = 0
    for steps in (20, 40, 60, 200):
        given = lstm_case(steps, 32, (-1, 1), gain=8)
        truth = Truth.of(given)
        unknown = np.isinf(truth.answers[0].bound).mean()
        assert symptoms(given, *kernel(given)) == []
        assert truth.answers[0].has_gaps == (unknown > 0)
        if 0 < unknown < 0.5:
            late += 1
            assert Truth(given, truth.precision, truth.answers[:1]).is_weak
    assert late
    assert np.abs(kernel(given)[1] - truth.answers[1].value).max() > 0.5


def test_a_fault_before_chaos_sets_in_still_shows():
    given = lstm_case(200, 32, (-1, 1), gain=8)
    every, *last = kernel(given)
    assert symptoms(given, every * 1.001, *last) != []


def test_blocks_of_steps_and_values_alone_give_the_same(monkeypatch):
    given = lstm_case(40, 4)
    whole = given.answers()
    plain = given.answers(replace(Precision.of("float32"), values_only=True))
    monkeypatch.setattr(recurrence, "_BLOCK", 7 * 8)
    for one, blocked, alone in zip(whole, given.answers(), plain, strict=True):
        np.testing.assert_allclose([blocked.value, alone.value], [one.value] * 2, 1e-12)
        np.testing.assert_allclose(blocked.likely, one.likely, 0.5)
        assert not alone.bound.any()


def test_a_reversed_sequence_starts_from_its_length_and_never_reads_its_padding():
    x = np.array([[1.0, 1], [2, 2], [3, np.nan]])[..., None]
    settings = {"direction": "reverse", "activations": ["relu"]}
    every, last = reference.rnn(x, [[[1]]], [[[0.5]]], None, [3, 2], **settings)
    assert every[:, 0, :, 0].tolist() == [[2.75, 2], [3.5, 2], [3, 0]]
    assert last.ravel().tolist() == [2.75, 2]


@pytest.mark.parametrize(("last", "found"), [(0, []), (0.5, []), (0.25, ["value"])])
def test_an_empty_sequence_ends_in_zero_or_in_its_initial_state(last, found):
    given = case("rnn", **ONE_UNIT, lengths=[0], initial_h=[[[0.5]]])
    assert symptoms(given, np.zeros((2, 1, 1, 1)), [[[last]]]) == found


def test_clip_limits_what_the_last_activation_is_given_but_not_the_cell():
    inputs = ([[[2]]], np.ones((1, 4, 1)), np.zeros((1, 4, 1)))
    _, h, c = reference.lstm(*inputs, initial_c=[[[4]]], clip=0.5)
    gate = 1 / (1 + math.exp(-0.5))
    right = [gate * math.tanh(0.5), gate * (4 + math.tanh(0.5))]
    np.testing.assert_allclose([h.item(), c.item()], right, 1e-15)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"input": [[1.0]]}, "input"),
        ({"weight": [[[1.0, 2.0]]]}, "weight"),
        ({"direction": "bidirectional"}, "recurrence"),
        ({"direction": "up"}, "direction"),
        ({"bias": [[1.0]]}, "bias"),
        ({"lengths": [3]}, "lengths"),
        ({"lengths": [1, 1]}, "lengths"),
        ({"initial_h": [[1.0]]}, "initial_h"),
        ({"clip": 0}, "clip"),
        ({"activations": ["gelu"]}, "activations"),
        ({"activations": ["relu", "relu"]}, "activations"),
        ({"activations": ["affine"], "alphas": [1.0]}, "betas"),
        ({"activations": ["tanh", "elu"], "alphas": [1.0, 2.0]}, "alphas"),
    ],
)
def test_outside_the_domain_names_the_argument(changes, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        reference.rnn(**ONE_UNIT | changes)


def test_a_state_that_decays_may_stop_at_the_smallest_number():
    zeros = np.zeros((400, 1, 1))
    given = case(
        "rnn",
        "float32",
        {"activations": ["relu"]},
        input=zeros,
        weight=zeros[:1],
        recurrence=[[[0.625]]],
        initial_h=[[[1.0]]],
    )
    h = np.ones(1, np.float32)
    every = np.stack([h := np.float32(0.625) * h for _ in zeros]).reshape(-1, 1, 1, 1)
    assert every[-1] > 0
    assert not symptoms(given, every, every[-1])
