"""What a caller of `check_kernel` may say about the inputs."""

import itertools
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from opconform import NotJudged, check_kernel
from tests.kernels.outcomes import assert_replays, failure, not_judged

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seeded_with_its_own_folder")]

ROWS = ("rows cols",)


def negated(x):
    return -x


def test_keywords_reach_both_and_the_replay():
    def formula(x, *, scale, bias):
        return x * scale + bias

    def forgets_the_scale(x, *, scale, bias):
        return x + bias

    x, kwargs = torch.randn(4, 8), {"scale": 2.0, "bias": torch.randn(8)}
    for axes in (("rows _",), ("rows cols", "cols"), {"x": "rows cols", "bias": "cols"}):
        check_kernel(formula, formula, x, axes=axes, kwargs=kwargs, cases=6)
    text = failure(forgets_the_scale, formula, x, axes=("r c", "c"), kwargs=kwargs)
    assert "kwargs = {'scale': 2.0, 'bias': torch.tensor(" in text
    assert_replays(text, forgets_the_scale, formula)


@pytest.mark.nightly
def test_lengths_stay_allowed_while_a_failure_is_shrunk():
    met, allowed = set(), range(48, 4097, 48)

    def kernel(x):
        met.add(x.shape[1])
        return x[:, :1000].amax(-1)

    sizes = {"cols": allowed}
    text = failure(kernel, lambda x: x.amax(-1), torch.randn(4, 96), axes=ROWS, sizes=sizes)
    assert met <= set(allowed)
    assert int(re.search(r"smallest input found: x \[1, (\d+)\]", text)[1]) < 1500


def test_each_listed_length_is_tried_and_one_length_is_enough():
    sizes = {"rows": 4, "cols": [8, 3, 100, 5000]}
    record = check_kernel(negated, negated, torch.randn(4, 8), axes=ROWS, sizes=sizes, cases=30)
    assert record.lengths == {"rows": (4,), "cols": (3, 8, 100, 5000)}


def test_allowed_lengths_that_are_declined_are_not_a_pass():
    def kernel(x):
        if x.shape[1] != 8:
            raise NotImplementedError
        return -x

    x, sizes = torch.randn(4, 8), {"cols": [8, 16]}
    assert "cols never varied" in not_judged(kernel, negated, x, axes=ROWS, sizes=sizes, cases=30)


@pytest.mark.parametrize("cases", [1, 2, 7, 90])
def test_just_so_many_cases_are_tried(cases):
    record = check_kernel(negated, negated, torch.randn(2, 3), cases=cases)
    assert (record.judged, record.declined, record.weak) == (cases, 0, 0)


def test_a_few_cases_have_a_bit_of_everything():
    record = check_kernel(negated, negated, torch.randn(4, 8), axes=ROWS, cases=14)
    assert min(map(len, (record.kinds, record.layouts, *record.lengths.values()))) > 2


def test_only_the_layouts_that_are_named_are_met():
    def kernel(x, w):
        assert x.is_contiguous()
        assert not x.storage_offset()
        return x * w

    examples = torch.randn(4, 8), torch.randn(4, 8)
    record = check_kernel(kernel, torch.mul, *examples, layouts="contiguous", cases=12)
    assert record.layouts == ("contiguous",)
    record = check_kernel(kernel, torch.mul, *examples, layouts={"x": ()}, cases=12)
    assert "transposed" in record.layouts
    assert "(offset)" in failure(kernel, torch.mul, *examples, layouts=["unaligned"])


def varlen(q, k, v, cu_seqlens, longest):
    parts = [slice(*ends) for ends in itertools.pairwise(cu_seqlens.tolist())]
    return torch.cat([F.scaled_dot_product_attention(q[at], k[at], v[at]) for at in parts])


def offsets(lengths, generator):
    ends = np.unique([0, *generator.integers(lengths["t"], size=3), lengths["t"]])
    return ends, np.diff(ends).max()


def masked_attention(q, k, v, cu_seqlens, longest, leak=0):
    assert cu_seqlens.dtype == torch.int32
    assert type(longest) is int
    assert (cu_seqlens[0], cu_seqlens[-1], cu_seqlens.diff().max()) == (0, len(q), longest)
    sequence = torch.bucketize(torch.arange(len(q)), cu_seqlens, right=True)
    seen = (sequence[:, None] - sequence).abs() <= leak
    return F.scaled_dot_product_attention(q, k, v, seen)


def test_attention_over_sequences_of_different_lengths():
    def leaking(*given):
        return masked_attention(*given, leak=1)

    examples = *torch.randn(3, 12, 8), torch.tensor([0, 5, 12], dtype=torch.int32), 7
    named = {"axes": ("t d", "t d", "t d", "_"), "draw": {("cu_seqlens", 4): offsets}}
    record = check_kernel(masked_attention, varlen, *examples, **named, cases=20)
    assert len(record.lengths["t"]) > 2
    text = failure(leaking, varlen, *examples, **named)
    assert "q [2, 1]" in text
    assert "cu_seqlens = [0, 1, 2]" in text
    assert_replays(text, leaking, varlen)


def paged(q, keys, values, table, lengths):
    k, v = keys[table].flatten(1, 2), values[table].flatten(1, 2)
    seen = torch.arange(k.shape[1]) < lengths[:, None]
    return F.scaled_dot_product_attention(q[:, None], k, v, seen[:, None])[:, 0]


@pytest.mark.nightly
def test_paged_attention():
    def kernel(q, keys, values, table, lengths, pages=lambda row: row):
        assert table.max() < len(keys)
        assert lengths.min() > 0
        found = []
        for query, row, n in zip(q, table, lengths, strict=True):
            k, v = (each[pages(row)].flatten(0, 1)[:n] for each in (keys, values))
            found.append((k @ query / len(query) ** 0.5).softmax(0) @ v)
        return torch.stack(found)

    def in_order(*given):
        return kernel(*given, pages=lambda row: row.sort().values)

    draw = {
        "table": lambda n, g: torch.randint(n["pages"], (n["b"], n["m"]), generator=g),
        "lengths": lambda n, g, others: g.integers(others["table"].shape[1] * 4, size=n["b"]) + 1,
    }
    table, lengths = torch.tensor([[0, 1], [2, 5]]), torch.tensor([7, 3])
    examples = torch.randn(2, 8), *torch.randn(2, 6, 4, 8), table, lengths
    named = {"axes": ("b d", "pages _ d", "pages _ d", "b m", "b"), "draw": draw}
    check_kernel(kernel, paged, *examples, **named, cases=20)
    text = failure(in_order, paged, *examples, **named)
    assert "value" in text
    assert "exception" not in text
    assert_replays(text, in_order, paged)


@pytest.mark.nightly
def test_drawn_values_are_never_changed_and_a_seed_fixes_them():
    def met_with(seed):
        met = []

        def kernel(p, x):
            assert p.dtype == torch.bfloat16
            assert ((p >= 0.25) & (p <= 0.5)).all()
            met.append(p.tolist())
            return p * x + (len(p) > 9)

        draw = {0: lambda n, g: 0.25 + torch.rand(n["n"]) / 4}
        p, x = torch.full([4], 0.3).bfloat16(), torch.ones(4).bfloat16()
        assert "exception" not in failure(
            kernel, torch.mul, p, x, axes=("n", "n"), draw=draw, seed=seed
        )
        return met

    assert met_with(1) == met_with(1) != met_with(2)


def test_a_draw_that_fits_no_other_length_is_not_a_pass():
    draw = {"x": lambda n, g: g.random(4)}
    text = not_judged(negated, negated, torch.rand(4), axes="n", draw=draw, cases=20)
    assert "n never varied" in text
    assert "returns the shape [4], not" in text


@pytest.mark.parametrize("formula", [lambda x, out: out.copy_(x.relu()), lambda x, out: x.relu()])
def test_an_out_buffer_is_poisoned(formula):
    def skips_zeros(x, out):
        out[x > 0] = x[x > 0]
        return out

    examples, named = (torch.randn(4, 8), torch.zeros(4, 8)), {"axes": ROWS * 2, "out": "out"}
    check_kernel(lambda x, out: torch.clamp(x, 0, out=out), formula, *examples, **named, cases=12)
    text = failure(skips_zeros, formula, *examples, **named)
    assert "unwritten: 1 of 1" in text
    assert_replays(text, skips_zeros, formula)


def test_scratch_may_be_left_in_any_state():
    def kernel(x, work):
        return work.copy_(x).mul_(2).clone()

    examples = torch.randn(2, 4, 8)
    for formula in (lambda x, work: 2 * x, lambda x, work: work.zero_() + 2 * x):
        check_kernel(kernel, formula, *examples, scratch=1, cases=30)
    assert "work was changed" in failure(kernel, lambda x, work: 2 * x, *examples)


@pytest.mark.parametrize(
    ("named", "text"),
    [
        ({"kwargs": [1]}, "kwargs takes a dict"),
        ({"kwargs": {"nope": 1}}, "unexpected keyword argument 'nope'"),
        ({"sizes": {"k": [1]}}, "'k' is not an axis; axes names only n"),
        ({"sizes": {"n": []}}, "a range or a list"),
        ({"sizes": {"n": [4, 2.5]}}, "whole numbers"),
        ({"sizes": {"n": [-1, 4]}}, "from 0 up"),
        ({"sizes": {"n": [8]}}, "is 4 in the examples"),
        ({"layouts": ["transpose"]}, "Is it transposed"),
        ({"layouts": 3}, "layouts takes some of"),
        ({"cases": 0}, "cases takes"),
        ({"cases": 2.0}, "cases takes"),
        ({"backward": "yes"}, "backward takes"),
        ({"draw": {"y": len}}, "'y' is not the position or name of an argument: x, at, word"),
        ({"draw": {3: len}}, "3 is not the position"),
        ({"draw": {0: 1}}, "must be a function"),
        ({"draw": {0: len, "x": len}}, "no other key"),
        ({"draw": {2: len}}, "word is a str"),
        ({"draw": {0: lambda n, g: n["k"]}}, "draw for x raises KeyError"),
        ({"draw": {0: lambda n, g: [1.0]}}, r"shape \[1\], not \[4\]"),
        ({"draw": {0: lambda n, g: "four"}}, "no array of numbers"),
        ({"draw": {1: lambda n, g: [0.5]}}, "torch.int64 does not hold"),
        ({"draw": {1: lambda n, g: [9]}}, "fails on what draw makes"),
        ({"draw": {(0, 1): lambda n, g: g.random(4)}}, "a tuple of 2 values"),
        ({"out": "x"}, "must write to x"),
        ({"out": "word"}, "none of the tensors"),
        ({"out": 0, "scratch": "x"}, "both out and scratch"),
        ({"cotangents": torch.ones(2)}, r"needs a tensor of \[1\]"),
        ({"cotangents": torch.ones(1), "backward": False}, "backward is False"),
    ],
    ids=itertools.count(),
)
def test_a_wrong_control_is_a_value_error(named, text):
    def formula(x, at, word):
        return x[at]

    examples = torch.ones(4), torch.tensor([1]), "word"
    with pytest.raises(ValueError, match=text) as raised:
        check_kernel(formula, formula, *examples, axes=("n", "_"), **named)
    assert not isinstance(raised.value, NotJudged)
