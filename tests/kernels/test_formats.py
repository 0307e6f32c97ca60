"""Formulas in float8, float4 and complex numbers, on lists of tensors, and with a router."""

import contextlib
import copy
import operator

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from conformance.frontends.aten.sampling import SampledShadows
from conformance.kernels import formula as formulas
from opconform import NotJudged, assert_conforms, check_kernel
from reference.numerics import Precision, Tracked
from reference.uncatalogued import bits
from tests.kernels.narrow_formats import (
    E2M1,
    E4M3,
    E5M2,
    E8M0,
    FAMILIES,
    adam,
    fp8,
    mxfp4,
    nibbles,
    normal,
    scaled_matmul,
)

FLOAT8 = (E4M3, E5M2, E8M0, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
X = normal(32, 64)


def judge(formula, *inputs, kernel=None):
    given = copy.deepcopy(inputs)
    result = (kernel or formula)(*given)
    if formula is adam:
        result = (*given[0], *given[2], *given[3])
    assert_conforms(formula, result, *inputs)


def assert_wrong(formula, *inputs, kernel, match=None):
    with pytest.raises(AssertionError, match=match):
        judge(formula, *inputs, kernel=kernel)


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, pytest.param(torch.float32, marks=pytest.mark.nightly)]
)
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.nightly] * (name == "mixtral")) for name in FAMILIES],
)
def test_honest_kernels_conform_and_faulty_ones_do_not(name, dtype):
    family = FAMILIES[name]
    inputs = family.examples(dtype)
    for kernel in family.honest.values():
        judge(family.formula, *inputs, kernel=kernel)
    for kernel in family.faulty.values():
        assert_wrong(family.formula, *inputs, kernel=kernel)


@pytest.mark.nightly
@pytest.mark.parametrize("name", FAMILIES)
def test_check_kernel_passes_an_honest_kernel_along_named_axes(name):
    family = FAMILIES[name]
    *_, kernel = family.honest.values()
    cases = 60 if name in ("adam", "mixtral") else None
    record = check_kernel(
        kernel, family.formula, *family.examples(torch.bfloat16), axes=family.axes, cases=cases
    )
    assert record.judged > 20


@pytest.mark.parametrize("name", ["fp8 matmul", "mxfp4", "nvfp4 dequantized", "rope"])
def test_check_kernel_shrinks_and_shows_a_fault(name):
    family = FAMILIES[name]
    kernel, *_ = family.faulty.values()
    with pytest.raises(AssertionError, match=r"smallest input found: \w+ \[1, "):
        check_kernel(kernel, family.formula, *family.examples(torch.bfloat16), axes=family.axes)


def test_check_kernel_finds_a_flush_that_the_examples_hide():
    with pytest.raises(AssertionError, match=r"First seen on (?!the examples,)"):
        check_kernel(lambda x: fp8(x, "flushes"), fp8, X.abs() + 1, axes="m k")


@pytest.mark.parametrize("dtype", FLOAT8)
def test_every_bfloat16_is_cast_as_pytorch_does_and_every_code_is_read(dtype):
    every = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16)
    judge(lambda x: (x.to(dtype), x.to(dtype).view(torch.uint8)), every)
    judge(lambda x: (x * 1).to(torch.uint8).view(dtype).float(), torch.arange(256.0))


@pytest.mark.parametrize("code", [0.9375, 1, 1.125, 1.25])
@pytest.mark.parametrize(
    "then", [lambda q: q, lambda q: q.float() * 3, lambda q: torch.cat([q, q]).view(torch.uint8)]
)
def test_near_a_tie_just_its_two_codes_are_right(code, then):
    def formula(x):
        return then((x / 3).to(E4M3))

    def kernel(x):
        return then(torch.tensor([code]).to(E4M3))

    if code in (1, 1.125):
        judge(formula, torch.tensor([3 * 1.0625]), kernel=kernel)
    else:
        assert_wrong(formula, torch.tensor([3 * 1.0625]), kernel=kernel)


def test_an_open_nibble_leaves_the_other_one_sharp():
    def formula(x):
        return nibbles(x[None, None] / 3, "")

    x, right = torch.tensor([3.0, 7.5]), {0x42, 0x52}
    for byte in range(0x31, 0x64):
        result = torch.tensor([[byte]], dtype=torch.uint8)
        if byte in right:
            assert_conforms(formula, result, x)
        else:
            assert_wrong(formula, x, kernel=lambda x, result=result: result)


@pytest.mark.parametrize("scale", [torch.tensor(1.0), torch.tensor([0.5]), 2.0])
def test_under_a_power_of_two_a_tie_must_go_to_even(scale):
    def formula(x, scale):
        return (x / scale).to(E4M3)

    ties = torch.tensor([1.0625, 1.1875, 17, 19])
    judge(formula, ties, scale)
    assert_wrong(formula, ties, scale, kernel=lambda x, scale: formula(x * 1.000001, scale))


def test_so_must_one_of_mxfp4():
    assert_wrong(mxfp4, X.bfloat16(), kernel=lambda x: mxfp4(x, "ties_away"))


def test_data_that_happen_to_be_round_do_not_make_a_scale_exact():
    x = torch.tensor([[2.0, 1, -1, 0.5]])
    for code in (63, 64):
        result = torch.tensor([[127, code, -code, 32]], dtype=torch.int8)
        assert_conforms(lambda x: (x * (127 / x.amax())).round().to(torch.int8), result, x)
        assert_conforms(lambda x: (x / x.amax() * 127).round().to(torch.int8), result, x)


def test_a_kernel_must_saturate_where_its_formula_does():
    def formula(x):
        return x.clamp(-57344, 57344).to(E5M2)

    assert_wrong(formula, X * 1e5, kernel=lambda x: x.to(E5M2), match="inf")


@pytest.mark.parametrize(
    ("wanted", "found"),
    [(E4M3, torch.float32), (torch.float32, E4M3), (E4M3, E5M2), (torch.cfloat, torch.cdouble)],
)
def test_the_dtype_is_checked(wanted, found):
    assert_wrong(lambda x: x.to(wanted), X.sign(), kernel=lambda x: x.to(found), match="dtype")


def test_scaled_mm_is_a_step():
    def formula(x, w, how="scaled_mm"):
        (a, scale_a), (b, scale_b) = fp8(x), fp8(w)
        return scaled_matmul(a, b, scale_a, scale_b, how)

    judge(formula, X, X[:16], kernel=lambda x, w: formula(x, w, "scales_first"))
    assert_wrong(formula, X, X[:16], kernel=lambda x, w: (x @ w.T).bfloat16())


def packed_in_words(x):
    codes = ((x * 2.3).round().clamp(-8, 7) + 8).int()
    words = torch.zeros(len(x), 8, dtype=torch.int32)
    for at in range(8):
        words |= codes[:, at::8] << 4 * at
    halves = words.view(torch.uint8).view(torch.int16)
    return words, halves, (words[..., None] >> torch.arange(0, 32, 4)) & 15


def nearest_in_a_table(x):
    table = torch.tensor(E2M1)
    codes = ((x * 2.3).abs()[..., None] - table.to(x.dtype)).abs().argmin(-1)
    return codes, table[codes], F.embedding(codes, table[:, None]), table.take(codes)


def wrapping(x):
    codes = torch.bucketize(x * 2.3, torch.tensor(E2M1)).to(torch.uint8)
    return (
        codes - 1,
        ~codes,
        (codes * 50).view(torch.int8),
        (codes << 6) ^ 0x55,
        codes % 3,
        codes // 3,
        (4 - codes.int()).fmod(3),
    )


def exponents(x):
    y = (x * 2.3).float()
    power = ((y.abs().view(torch.int32) + 0x7FFFFF) & 0x7F800000).view(torch.float32)
    return (
        power,
        y.frexp().exponent,
        (y.abs().to(E8M0).view(torch.uint8)),
        y.to(E4M3).view(torch.int8),
    )


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("formula", [packed_in_words, nearest_in_a_table, wrapping, exponents])
def test_what_rounding_leaves_open_stays_open(formula, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(formulas, "ChoiceShadows", SampledShadows)
    x = X.bfloat16()
    assert not torch.equal(formula(x)[0], formula(x.float())[0])
    # Sampled shadows have only intervals, in which one open nibble leaves its word open.
    with contextlib.suppress(*[NotJudged] * (sampled and formula is packed_in_words)):
        judge(formula, x, kernel=lambda x: formula(x.float()))
        judge(formula, x)
        assert_wrong(formula, x, kernel=lambda x: formula(x * 1.05))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("name", ["and_", "or_", "xor", "lshift", "rshift"])
def test_the_rules_for_bits_hold_every_value_of_their_intervals(name, dtype):
    rng, p, op = np.random.default_rng(0), Precision.of("float64"), getattr(operator, name)
    span, shifts = (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)), "shift" in name

    def interval(least, most):
        value, radius = rng.integers(least, most + 1, 5000), rng.choice([0, 0, 1, 5, 40], 5000)
        other = np.clip(value + rng.integers(-radius, radius + 1), least, most)
        return Tracked(value * 1.0, p, radius * 1.0, radius * 1.0), other.astype(dtype)

    (a, first), (b, second) = interval(*span), interval(*((0, 7) if shifts else span))
    if shifts:
        found = bits.wrapped(bits.shifted(a, b, 1 if name == "lshift" else -1, span), span)
    else:
        found = bits.bitwise(op, a, b, span)
    assert np.array_equal(found.value, op(a.value.astype(dtype), b.value.astype(dtype)))
    assert (np.abs(op(first, second) - found.value) <= found.radius).all()
    assert not found.radius[a.radius + b.radius == 0].any()


def test_a_view_in_another_dtype_follows_every_write():
    def formula(x, mask=-65536):
        y = x * 3
        whole = y.view(torch.int32)
        whole &= mask
        y += 1
        return y, whole >> 23

    judge(formula, X)
    assert_wrong(formula, X, kernel=lambda x: formula(x, -1))


COMPLEX = {
    "conjugate": lambda z, x: (z * x).conj(),
    "imaginary part of a conjugate": lambda z, x: (z * 3).conj().imag,
    "exp": lambda z, x: torch.exp(1j * x) * z,
    "matmul": lambda z, x: z @ z.mH,
    "moves": lambda z, x: F.pad(torch.cat([z * x, x])[torch.tensor([1, 0, 1])], (1, 1)).sum(0),
    "abs": lambda z, x: z.abs() + z.real,
    "casts": lambda z, x: x.to(torch.cfloat) + z.to(torch.cdouble) - 2,
    "in place": lambda z, x: z.clone().mul_(z).add_(1j),
    "where": lambda z, x: torch.where(x > 0, 1 - z / 3, 1j),
    "view": lambda z, x: (z * z).view(torch.float32),
}


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_steps(name):
    formula, inputs = COMPLEX[name], (torch.complex(X[:8, :8], X[8:16, :8]), X[16:24, :8])
    judge(formula, *inputs)
    assert_wrong(formula, *inputs, kernel=lambda *given: formula(*given) * 1.0001)


FOR_EACH = {
    "norm": lambda xs: torch._foreach_norm(xs, 1, torch.float64),
    "max": torch._foreach_max,
    "maximum": lambda xs: torch._foreach_maximum(xs, 0.5),
    "pow": lambda xs: torch._foreach_pow(2.0, xs),
    "add": lambda xs: torch._foreach_add(xs, xs, alpha=0.3),
    "mul": lambda xs: torch._foreach_mul(xs, xs[1][0]),
    "addcmul": lambda xs: torch._foreach_addcmul(xs, xs, xs, torch.tensor([0.5, 2])),
}


@pytest.mark.parametrize("name", FOR_EACH)
def test_ops_on_lists(name):
    formula, tensors = FOR_EACH[name], [X[:4], X[4]]
    judge(formula, tensors)
    assert_wrong(formula, tensors, kernel=lambda xs: [formula(xs)[0], formula(xs)[1] * 1.001])


def looped(x, gate, w):
    weights, chosen = F.linear(x, gate).sigmoid().topk(2)
    out, counts = torch.zeros_like(x), torch.bincount(chosen.flatten(), minlength=4).tolist()
    for expert in (each for each in range(4) if counts[each]):
        tokens, slot = torch.where(chosen == expert)
        out.index_add_(0, tokens, x[tokens] @ w[expert] * weights[tokens, slot, None])
    return out


def masked(x, gate, w):
    chosen, out = F.linear(x, gate).argmax(-1), torch.zeros_like(x)
    for expert in range(4):
        if (mask := chosen == expert).any():
            out[mask] = x[mask] @ w[expert]
    return out


def dense(x, gate, w):
    top, chosen = (logits := F.linear(x, gate)).topk(2)
    weights = torch.zeros_like(logits).scatter(1, chosen, top.softmax(-1))
    return (weights.T[..., None] * (x @ w)).sum(0)


def gathered(x, gate, w):
    top, chosen = F.linear(x, gate).topk(2)
    return ((x[:, None, None] @ w[chosen])[:, :, 0] * top.softmax(-1)[..., None]).sum(1)


@pytest.mark.parametrize("formula", [looped, masked, dense, gathered])
def test_a_routers_near_tie_leaves_only_its_own_token_open(formula):
    x, gate, w = normal(48, 8), normal(4, 8) / 3, normal(4, 8, 8) / 3
    x[:, 0], x[0] = 0, torch.eye(8)[0]
    gate[:, 0] = torch.tensor([1, 1, 1, -3])  # For the first token alone, three experts tie.
    x, gate, w = x.bfloat16(), gate.bfloat16(), w.bfloat16()
    results = []
    for nudge in (-1, 1):
        other = gate.float()
        other[:, 0] += nudge * 1e-4 * torch.arange(4)
        results.append(formula(x.float(), other, w.float()).bfloat16())
        assert_conforms(formula, results[-1], x, gate, w)
    assert (results[0][0] - results[1][0]).abs().max() > 0.1
    results[0][1:] *= 1.1
    assert_wrong(formula, x, gate, w, kernel=lambda *_: results[0])


def _counting_down(x):
    while len((x / 3 * 3 > 1).nonzero()):
        x = x.clamp(max=1)
    return x


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: (x / 3 * 3 > 1).nonzero(),
        lambda x: x[x / 3 * 3 > 1].mean(),
        lambda x: x * len(x[x / 3 * 3 > 1]),
        _counting_down,
    ],
)
def test_what_depends_on_how_many_are_selected_is_not_judged(formula):
    x = torch.tensor([1.0, 2, 3, 0.5])
    with pytest.raises(NotJudged, match="depend on rounding"):
        assert_conforms(formula, x, x)
