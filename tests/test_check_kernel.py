"""`opconform.check_kernel`."""

import math
import re
import tempfile

import pytest
import torch
import torch.nn.functional as F

import opconform
from benchmarks.formulas import honest
from benchmarks.formulas.faulty import accumulating_in_dtype
from conformance.assertions import kernel as search
from conformance.inputs import around
from opconform import check_kernel

pytestmark = pytest.mark.slow

SOFTMAX, ROWS = honest.FORMULAS["softmax"], ("rows columns",)


@pytest.fixture(autouse=True)
def _the_same_cases_on_any_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "_ROUNDS", 2)
    monkeypatch.setattr(search, "_SEARCH_SECONDS", math.inf)
    monkeypatch.setattr(search, "_SHRINK_SECONDS", 60)
    monkeypatch.setattr(around, "LONG", (300, 1100))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    torch.manual_seed(0)


def failure(*arguments, **named):
    with pytest.raises(AssertionError) as raised:
        check_kernel(*arguments, **named)
    return str(raised.value)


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
    code = "\n".join(line.strip() for line in text.partition("To replay it:\n")[2].splitlines())
    with pytest.raises(AssertionError, match="does not conform"):
        exec(code, {"torch": torch, "opconform": opconform, "kernel": kernel, "formula": formula})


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

    check_kernel(kernel, formula, torch.rand(4, 9).half(), axes=ROWS)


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


def declining(x):
    raise NotImplementedError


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
        ((torch.lgamma, torch.lgamma, torch.ones(2)), {}, "lgamma"),
        ((declining, torch.neg, torch.ones(2)), {}, "declined every input"),
        ((torch.neg, lambda x: x * math.nan, torch.ones(2)), {}, "undefined on every input"),
    ],
)
def test_a_wrong_call_is_a_value_error(arguments, named, text):
    with pytest.raises(ValueError, match=text):
        check_kernel(*arguments, **named)
