"""`opconform.check_kernel`."""

import math
import re
import tempfile
import time
import types

import pytest
import torch
import torch.nn.functional as F

from benchmarks.formulas import honest
from benchmarks.formulas.faulty import accumulating_in_dtype
from conformance.inputs import around
from conformance.kernels import search
from opconform import NotJudged, assert_conforms, check_kernel
from tests.kernels.outcomes import assert_replays, failure, not_judged

pytestmark = pytest.mark.slow

SOFTMAX, ROWS = honest.FORMULAS["softmax"], ("rows columns",)


@pytest.fixture(autouse=True)
def _a_short_search(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "_ROUNDS", 2)
    monkeypatch.setattr(around, "LONG", (300, 1100))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("name", "kernel"), [("softmax", "tiled"), ("layer_norm", "fused"), ("mean", "first")]
)
def test_an_honest_kernel_passes(name, kernel, dtype):
    check_kernel(
        honest.KERNELS[name][kernel], honest.FORMULAS[name], torch.randn(4, 40).to(dtype), axes=ROWS
    )


def drops_the_last_tile(x):
    return x[:, : max(x.shape[1] // 32 * 32, 32)].sum(-1)


def ignores_strides(x):
    return 2 * x.as_strided(x.shape, (x.shape[1], 1))


def starts_its_maximum_at_zero(x):
    weights = (x - x.amax(-1, True).clamp_min(0)).exp()
    return weights / weights.sum(-1, True)


@pytest.mark.parametrize(
    ("kernel", "formula", "smallest"),
    [
        (drops_the_last_tile, honest.FORMULAS["sum"], r"x \[1, 33\]"),
        (starts_its_maximum_at_zero, SOFTMAX, r"x \[1, 1\]"),
        (ignores_strides, lambda x: 2 * x, r"x \[[12], [12]\] \((strided|transposed|broadcast)\)"),
        (
            lambda x: F.rms_norm(x, x.shape[1:], eps=1e-5),
            honest.FORMULAS["rms_norm"],
            r"x \[1, 1\]",
        ),
    ],
)
def test_a_fault_is_found_shrunk_and_replayed(kernel, formula, smallest):
    text = failure(kernel, formula, torch.randn(4, 64), axes=ROWS)
    assert re.search(f"smallest input found: {smallest}\n", text), text
    assert_replays(text, kernel, formula)


def test_axes_of_one_name_vary_together_and_others_stay():
    shapes = []

    def kernel(a, b):
        shapes.append((*a.shape, *b.shape))
        return a @ b

    check_kernel(kernel, torch.matmul, torch.randn(5, 6), torch.randn(6, 7), axes=("m k", "k 7"))
    assert all(k == other and n == 7 for _, k, other, n in shapes)
    assert {0, 1, 1100} < {k for _, k, _, _ in shapes}
    shapes.clear()
    check_kernel(kernel, torch.matmul, torch.randn(5, 6), torch.randn(6, 7))
    assert set(shapes) == {(5, 6, 6, 7)}


def test_an_axis_that_costs_its_square_stays_short():
    lengths = []

    def kernel(x):
        lengths.append(x.shape[1])
        return (x @ x.mT).sum(-1)

    check_kernel(kernel, lambda x: (x @ x.mT).sum(-1), torch.randn(16, 9, 2), axes=("16 n _",))
    assert 64 <= max(lengths) <= math.sqrt(around.MOST_ELEMENTS / 16)


def test_a_short_example_is_stretched_until_a_float16_sum_shows():
    a, b = torch.randn(4, 16).half(), torch.randn(16, 4).half()
    check_kernel(accumulating_in_dtype, torch.matmul, a, b)
    assert "value" in failure(accumulating_in_dtype, torch.matmul, a, b, axes=("m k", "k n"))


def test_indices_stay_valid_and_masks_stay_masks():
    classes = set()

    def formula(x, target, keep):
        return F.cross_entropy(x, target, reduction="none") * keep

    def kernel(x, target, keep):
        classes.add(x.shape[1])
        return (x.logsumexp(1) - x.gather(1, target[:, None])[:, 0]) * keep

    examples = torch.randn(8, 50), torch.randint(50, [8]), torch.rand(8) < 0.5
    check_kernel(kernel, formula, *examples, axes=("n c", "n", "n"))
    assert min(classes) < 5 < 50 < max(classes)


def test_a_kernel_never_meets_an_input_on_which_the_formula_overflows_or_is_undefined():
    def formula(x):
        return (x * x).sum(-1).log() + x.sqrt()[:, 0]

    def kernel(x):
        assert formula(x).isfinite().all()
        return formula(x)

    check_kernel(kernel, formula, torch.rand(4, 9).half(), axes=ROWS, finite=True)


def test_whole_tiles_are_masked_only_if_the_example_has_a_mask():
    online, x = honest.KERNELS["softmax"]["tiled"], torch.randn(4, 400)
    check_kernel(online, SOFTMAX, x)
    x[0, 7] = -math.inf
    assert "nan" in failure(online, SOFTMAX, x)


def test_an_example_with_an_infinite_result_is_judged():
    x = torch.tensor([1, math.inf])
    assert "the examples" in failure(
        lambda x: x @ torch.ones(2, 2).triu(), lambda x: x.cumsum(0), x
    )


@pytest.mark.filterwarnings("error")
def test_neither_a_warning_nor_the_last_subnormal_step_is_a_failure():
    x = torch.randn(4, 8)
    check_kernel(lambda x: x.var(-1), lambda x: x.var(-1), x, axes=ROWS)
    a, b = torch.tensor([1e-7, 1]), torch.tensor([-1.2e-38, 1])
    check_kernel(
        lambda a, b: a * b / (1 + (-a).exp()),
        lambda a, b: F.silu(a) * b,
        a.repeat(32),
        b.repeat(32),
    )


def test_a_seed_fixes_the_cases():
    x = torch.randn(4, 64)
    texts = [
        failure(drops_the_last_tile, lambda x: x.sum(-1), x, axes=ROWS, seed=seed)
        for seed in (1, 1, 2)
    ]
    assert texts[0] == texts[1] != texts[2]


def test_an_exception_or_a_changed_input_is_a_failure_but_declining_is_not():
    def narrow(x, error):
        if x.shape[1] > 64:
            raise error
        return -x

    x = torch.randn(4, 8)
    check_kernel(lambda x: narrow(x, NotImplementedError), torch.neg, x, axes=ROWS)
    assert "[1, 65]" in failure(lambda x: narrow(x, KeyError), torch.neg, x, axes=ROWS)
    assert "mutation" in failure(torch.neg_, torch.neg, x)
    check_kernel(torch.neg_, torch.neg_, x)


@pytest.mark.parametrize(
    ("arguments", "named", "text"),
    [
        ((torch.neg, torch.neg), {}, "at least one must be a tensor"),
        ((torch.neg, "neg", torch.ones(2)), {}, "a formula is a function"),
        ((None, torch.neg, torch.ones(2)), {}, "kernel must be a function"),
        ((torch.neg, torch.neg, torch.ones(2)), {"axes": ("a b",)}, "each of the 1 axes"),
        ((torch.neg, torch.neg, torch.ones(2)), {"axes": ("a", "b")}, "2 patterns"),
        (
            (torch.add, torch.add, torch.ones(2), torch.ones(1)),
            {"axes": ("a", "a")},
            "stands for 2",
        ),
        ((torch.neg, torch.neg, torch.ones(2)), {"precision": "fp4"}, "tf32"),
        ((torch.neg, torch.neg, torch.ones(2)), {"seed": -1}, "seed"),
        ((torch.add, torch.add, torch.ones(2), torch.ones(3)), {}, "fails on the examples"),
        ((torch.neg, lambda x: None, torch.ones(2)), {}, "must return a tensor, or write"),
    ],
)
def test_a_wrong_call_is_a_value_error(arguments, named, text):
    with pytest.raises(ValueError, match=text) as raised:
        check_kernel(*arguments, **named)
    assert not isinstance(raised.value, NotJudged)


def residual(r, x):
    r.add_(x)
    return r * 2


def spoils_the_residual(r, x):
    found = residual(r, x)
    r.fill_(777)
    return found


def momentum_step(p, state, g):
    state["m"].mul_(0.9).add_(g)
    p.data.sub_(0.1 * state["m"])


def forgets_its_momentum(p, state, g):
    p.data.sub_(0.1 * (0.9 * state["m"] + g))


def store(cache, at, new):
    cache[at] = new


def pair():
    return torch.randn(4, 8), torch.randn(4, 8)


@pytest.mark.parametrize(
    ("formula", "kernel", "examples", "text"),
    [
        (residual, spoils_the_residual, pair, "r, written in place: got 777"),
        (residual, lambda r, x: (r + x) * 2, pair, "r, written in place"),
        (residual, lambda r, x: residual(r.contiguous(), x), pair, r"r \[.*\] \(strided\)"),
        (residual, lambda r, x: (residual(r, x), x.zero_())[0], pair, "x was changed"),
        # On these examples, the write changes nothing.
        (residual, lambda r, x: (r + x) * 2, lambda: torch.zeros(2, 4, 8), "r, written in place"),
        (
            momentum_step,
            forgets_its_momentum,
            lambda: (torch.randn(9, requires_grad=True), {"m": torch.zeros(9)}, torch.randn(9)),
            "state_m, written in place",
        ),
        (
            store,
            lambda cache, at, new: store(cache.zero_(), at, new),
            lambda: (torch.zeros(6, 4), torch.tensor([3, 1]), torch.randn(2, 4)),
            "cache, written in place",
        ),
        (
            lambda n, x: n.add_((x > 0).sum()),
            lambda n, x: n + (x > 0).sum(),
            lambda: (torch.tensor([5]), torch.randn(9)),
            "n, written in place",
        ),
    ],
    ids=range(8),
)
def test_what_the_formula_writes_is_compared(formula, kernel, examples, text):
    check_kernel(formula, formula, *examples())
    found = failure(kernel, formula, *examples())
    assert re.search(text, found), found
    assert_replays(found, kernel, formula)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_running_statistics_are_written_too(dtype):
    def norm(x, mean, var, momentum=0.1):
        return F.batch_norm(x, mean, var, training=True, momentum=momentum)

    examples = [each.to(dtype) for each in (torch.randn(8, 3), torch.randn(3), torch.rand(3))]
    check_kernel(norm, norm, *examples)
    assert "mean, written" in failure(lambda *given: norm(*given, 0.2), norm, *examples)


@pytest.mark.parametrize(
    "formula",
    [
        store,
        lambda cache, at, new: cache.index_copy_(0, at, new),
        lambda cache, at, new: cache.scatter_(0, at[:, None].expand_as(new), new),
    ],
    ids=range(3),
)
def test_either_of_two_writes_to_one_place_may_stay(formula):
    def backwards(cache, at, new):
        return formula(cache, at.flip(0), new.flip(0))

    def stops_early(cache, at, new):
        return formula(cache, at[:40], new[:40])

    examples = torch.randn(64, 4), torch.randperm(64)[:32], torch.randn(32, 4)
    check_kernel(backwards, formula, *examples, axes=("t d", "n", "n d"))
    assert "value" in failure(stops_early, formula, *examples, axes=("t d", "n", "n d"))


def test_a_real_that_does_not_fit_its_integer_dtype_is_not_generated():
    def saturating(x):
        return x.clamp(-128, 127).to(torch.int8)

    check_kernel(saturating, lambda x: x.to(torch.int8), torch.randn(4, 8) * 20)
    assert "value" in failure(lambda x: x.to(torch.int8), saturating, torch.randn(4, 8))


def test_where_the_formula_returns_none_the_kernel_may_return_anything():
    def add(r, x):
        r.add_(x)

    check_kernel(torch.Tensor.add_, add, *pair(), axes=ROWS * 2)
    assert "r, written in place" in failure(torch.add, add, *pair())


def test_one_result_may_bring_what_was_written():
    (r, x), after = pair(), torch.empty(4, 8)
    assert_conforms(residual, (residual(after.copy_(r), x), after), r, x)
    with pytest.raises(AssertionError, match="r, written in place"):
        assert_conforms(residual, (spoils_the_residual(after.copy_(r), x), after), r, x)
    at = torch.tensor([3, 2, 1, 0])
    assert_conforms(store, x.flip(0), r, at, x)
    with pytest.raises(NotJudged, match="what became of cache"):
        assert_conforms(store, None, r, at, x)


def taking(accepts, kernel):
    def choosy(*given):
        if not accepts(*given):
            raise NotImplementedError("not this one")
        return kernel(*given)

    return choosy


def in_tiles(*given):
    return all(size % 16 == 0 for each in given for size in each.shape)


@pytest.mark.parametrize("size", [64, 1024])
def test_a_kernel_for_whole_tiles_meets_other_numbers_of_them(size):
    examples, axes = (torch.randn(32, size), torch.randn(size, 32)), ("m k", "k n")
    record = check_kernel(taking(in_tiles, torch.matmul), torch.matmul, *examples, axes=axes)
    assert min(record.judged, record.declined) > len(around.KINDS)
    short = taking(in_tiles, lambda a, b: a[:, :size] @ b[:size])
    assert "value: " in failure(short, torch.matmul, *examples, axes=axes)


@pytest.mark.parametrize(
    ("accepts", "text"),
    [
        (lambda x: False, "declined the examples: NotImplementedError: not this one"),
        (lambda x: not x.numel(), r"only 0 of \d+ kinds"),
        (lambda x: x.shape != (4, 8), "declined the examples"),
        (lambda x: x.shape[1] in (0, 8), "the axis columns never varied: only the length 8"),
        (lambda x: x.numel() and 1 < x.abs().max() < 3 and x.min() < 0, r"only \d+ of \d+ kinds"),
    ],
    ids=range(5),
)
def test_declining_too_much_is_not_a_pass(accepts, text):
    found = not_judged(taking(accepts, torch.neg), torch.neg, torch.randn(4, 8), axes=ROWS)
    assert re.search(text, found), found
    assert re.search(r"[1-9]\d* declined", found)


def test_nor_is_an_axis_that_the_formula_fixes():
    def formula(x, w=torch.randn(8, 3)):  # noqa: B008
        return x @ w

    assert "columns never varied" in not_judged(formula, formula, torch.randn(4, 8), axes=ROWS)
    check_kernel(formula, formula, torch.randn(4, 8), axes=("rows _",))


def test_an_argument_that_is_always_empty_excuses_no_exception():
    def kernel(x, absent):
        assert x.shape[1] < 64
        return -x

    examples, axes = (torch.randn(4, 8), torch.empty(0)), (*ROWS, None)
    assert "exception" in failure(kernel, lambda x, absent: -x, *examples, axes=axes)


def softmax_that_ignores_strides(x):
    if x.is_contiguous() or 0 in x.stride():
        return x.softmax(-1)
    return x.as_strided(x.shape, (x.shape[1], 1)).softmax(-1)


@pytest.mark.parametrize(
    ("shape", "axes"), [((2048, 4096), ROWS), ((1, 64), ROWS), ((64, 512), None)]
)
def test_every_layout_is_tried_whatever_the_example(shape, axes):
    text = failure(softmax_that_ignores_strides, SOFTMAX, torch.randn(shape), axes=axes)
    assert "(strided)" in text or "(transposed)" in text


def test_the_inputs_do_not_depend_on_the_clock(monkeypatch):
    def inputs_met():
        met = []
        check_kernel(
            lambda x: met.append((x.stride(), x.numpy().tobytes())) or -x, torch.neg, x, axes=ROWS
        )
        return met

    x, ticks = torch.randn(4, 8), iter(range(0, 10**9, 100))
    unhurried = inputs_met()
    for clock in ("monotonic", "perf_counter", "time", "process_time"):
        monkeypatch.setattr(time, clock, lambda: next(ticks))
    assert inputs_met() == unhurried


def test_a_dear_formula_still_meets_every_kind(monkeypatch):
    kinds, drawn = set(), around.drawn
    monkeypatch.setattr(search, "_FURTHER_WORK", -1)
    monkeypatch.setattr(around, "drawn", lambda *a, **named: kinds.add(a[3]) or drawn(*a, **named))
    record = check_kernel(torch.neg, torch.neg, torch.randn(4, 8))
    assert kinds == around.KINDS.keys()
    assert record.judged > len(kinds)


def test_the_example_is_judged_as_it_is():
    x = torch.randn(4, 8)
    x[1, 2] = math.nan
    # The softmax of one element is 1 whatever that is, so it takes two to show a swallowed NaN.
    for formula, smallest in ((torch.relu, "[[nan]]"), (SOFTMAX, "[[nan, 0.0]]")):
        check_kernel(formula, formula, x, axes=ROWS)
        text = failure(lambda x, f=formula: f(x.nan_to_num()), formula, x, axes=ROWS)
        assert "First seen on the examples" in text
        assert f" = {smallest}" in text

    def blind_to_padding(x):
        return -x if x.stride() != (12, 1) else x

    assert "the examples" in failure(blind_to_padding, torch.neg, torch.randn(4, 12)[:, :8])


def test_a_bound_that_lets_zero_pass_is_not_judged():
    def cancelling(x):
        return (x + 1e12) - 1e12

    text = not_judged(cancelling, cancelling, torch.randn(4, 8), axes=ROWS)
    assert "so 0 would pass too" in text
    assert "kinds of values were judged" in text
    square = lambda x: x * x / x  # noqa: E731
    assert "examples could not be judged" in not_judged(square, square, torch.full([4], 1e20))
    check_kernel(*[honest.FORMULAS["layer_norm"]] * 2, torch.ones(4, 8))


def test_nor_is_a_layout_in_which_every_bound_does():
    def formula(x):
        return -x if x.stride(-1) != 2 else x * 1e-30 + 1e12 - 1e12

    assert "these layouts: strided" in not_judged(formula, formula, torch.randn(4, 8))


def writes_to_an_object(x, cache):
    return cache.keys.copy_(x) * 2


@pytest.mark.parametrize(
    ("formula", "others", "text"),
    [
        (torch.lgamma, (), "lgamma"),
        (lambda x: x * math.nan, (), "undefined"),
        (lambda x: (x, types.SimpleNamespace(y=-x)), (), "returns a SimpleNamespace"),
        (writes_to_an_object, (types.SimpleNamespace(keys=torch.ones(2)),), "inside a SimpleName"),
    ],
)
def test_so_is_a_formula_that_we_cannot_follow(formula, others, text):
    assert text in not_judged(formula, formula, torch.ones(2), *others)


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        (lambda x: x.view(-1) * 2, (4, 8)),
        (lambda x: x.reshape(-1).mul_(2), (4, 8)),
        (lambda x: F.conv2d(x, torch.ones(2, 2, 1, 1)).view(-1), (2, 2, 3, 3)),
    ],
    ids=range(3),
)
def test_a_layout_that_the_formula_does_not_take_is_not_held_against_the_kernel(formula, shape):
    check_kernel(formula, formula, torch.randn(shape))


def with_statistics(x):
    return {"out": x * 2, "saved": (None, x.amax(-1)), "width": x.shape[-1]}


@pytest.mark.parametrize(
    ("changed", "text"),
    [
        (lambda found: dict(reversed(found.items())), ""),
        (lambda found: (found["out"], found["saved"][1]), ""),
        (lambda found: found | {"out": -found["out"]}, "out: got"),
        (
            lambda found: found | {"saved": found["saved"][::-1]},
            "instead of .out: output, saved: None",
        ),
        (lambda found: found | {"saved": (found["out"], found["saved"][1])}, "shape"),
        (lambda found: {key.upper(): value for key, value in found.items()}, "OUT: output"),
        (lambda found: found | {"width": 3}, "3 instead of 8"),
        (lambda found: None, r"\(None\) instead of"),
    ],
    ids=range(8),
)
def test_a_result_may_be_a_dict_and_hold_none(changed, text):
    def kernel(x):
        return changed(with_statistics(x))

    x = torch.randn(4, 8)
    for check in (
        lambda: check_kernel(kernel, with_statistics, x),
        lambda: assert_conforms(with_statistics, kernel(x), x),
    ):
        if text:
            with pytest.raises(AssertionError, match=text):
                check()
        else:
            check()


@pytest.mark.parametrize(
    "formula",
    [
        lambda n: n + 1,
        lambda n: n.clone().mul_(6364136223846793005),
        lambda n: n.cumsum(0),
        lambda n: torch.cat([n, n]).flip(0),
    ],
    ids=range(4),
)
def test_long_whole_numbers_are_held_to_their_last_digit(formula):
    n = torch.tensor([2**53 + 1, 2**60 + 3, -(2**61) - 1])
    check_kernel(formula, formula, n)
    assert "value" in failure(lambda n: formula(n) ^ 1, formula, n)
    with pytest.raises(AssertionError, match=f"expected {formula(n)[0]}\n"):
        assert_conforms(formula, formula(n) + (torch.arange(len(formula(n))) == 0), n)
