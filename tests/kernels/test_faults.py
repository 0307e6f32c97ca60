"""The faults of GPU kernels that a single result does not show, played on the CPU."""

import ctypes
import math
import re
import subprocess
import sys
import tempfile

import pytest
import torch
import torch.nn.functional as F

from benchmarks.formulas import honest
from conformance.inputs import around
from conformance.kernels import search
from opconform import check_kernel
from tests.kernels.outcomes import assert_replays, failure

pytestmark = pytest.mark.slow

SOFTMAX = honest.FORMULAS["softmax"]
DTYPES = (torch.float32, torch.float16, torch.bfloat16)


@pytest.fixture(autouse=True)
def _a_short_search(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "_ROUNDS", 1)
    monkeypatch.setattr("conformance.kernels.failure._SHRINKING_WORK", 0)
    monkeypatch.setattr(around, "LONG", ())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def at(x, place):
    """The element so far from the first, wherever that is."""
    address = x.data_ptr() + place * x.element_size()
    return torch.frombuffer((ctypes.c_char * x.element_size()).from_address(address), dtype=x.dtype)


def double(x):
    return 2 * x


def and_also(deed):
    def kernel(x):
        if x.numel():
            deed(x)
        return 2 * x

    return kernel


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
@pytest.mark.parametrize(
    ("deed", "text"),
    [
        (lambda x: at(x, x.numel()).zero_(), "1 element past its end"),
        (lambda x: at(x, -1).add_(1), "1 element before its start"),
        (lambda x: x.stride(1) == 2 and x.shape[1] > 1 and at(x, 1).mul_(2), "in its gaps"),
    ],
    ids=range(3),
)
def test_a_write_outside_an_argument_is_found(deed, text, dtype):
    kernel = and_also(deed)
    found = failure(kernel, double, (9 * torch.randn(4, 8)).to(dtype))
    assert re.search(f"out of bounds: it wrote outside x: .*{text}", found), found
    assert_replays(found, kernel, double)


def test_so_is_a_copy_from_one_band_to_another():
    def kernel(a, b):
        at(b, 8).copy_(at(a, 8))
        return a + b

    assert "outside b" in failure(kernel, lambda a, b: a + b, torch.randn(8), torch.randn(8))


def stores_whole_blocks(x):
    out = torch.empty(len(x))
    for place in range(-(-len(x) // 8) * 8):
        at(out, place).copy_(2 * x[place] if place < len(x) else 0)
    return out


def leaves_the_tail(x):
    out = x.new_empty(len(x))
    out[: len(x) // 8 * 8] = 2 * x[: len(x) // 8 * 8]
    return out


def reads_one_more(x):
    return torch.fmax(x.amax(), at(x, len(x))[0]) if x.is_contiguous() else x.amax()


@pytest.mark.parametrize(
    ("kernel", "formula", "text"),
    [
        (stores_whole_blocks, double, r"outside the tensor \[1\] of its allocation 1 \(empty\)"),
        (leaves_the_tail, double, "allocates, and does not write"),
        (reads_one_more, lambda x: x.amax(), "It reads outside x"),
        (lambda x: 2 * x + 0 * at(x, -1), double, "It reads outside x"),
    ],
    ids=range(4),
)
def test_memory_that_is_not_the_kernels_own_is_poisoned(kernel, formula, text):
    found = failure(kernel, formula, torch.randn(16), axes="n")
    assert re.search(text, found), found
    assert_replays(found, kernel, formula)


def test_the_bands_change_nothing_that_a_kernel_may_assume():
    seen = set()

    def kernel(x):
        assert x._base is None
        assert x.data_ptr() % 64 == x.storage_offset() * x.element_size()
        seen.add((x.storage_offset(), x.stride()))
        out = torch.zeros(1).resize_(x.shape)
        return out.copy_(2 * x.as_strided(x.shape, x.stride(), x.storage_offset()))

    check_kernel(kernel, double, torch.randn(4, 8))
    assert {(0, (8, 1)), (1, (8, 1)), (0, (1, 4)), (0, (0, 1))} < seen


def caching(key):
    cache = {}

    def kernel(x, w):
        return x @ cache.setdefault(key(w), (w, w.clone()))[1]

    return kernel


@pytest.mark.parametrize("key", [id, torch.Tensor.data_ptr])
def test_stale_state_is_found(key):
    examples = torch.randn(4, 8), torch.randn(8, 3)
    found = failure(caching(key), torch.matmul, *examples)
    assert "stale: " in found, found
    assert_replays(found, caching(key), torch.matmul)
    check_kernel(caching(lambda w: (id(w), w._version)), torch.matmul, *examples)


@pytest.mark.parametrize("buffers", [1, 2])
def test_a_result_that_a_later_call_overwrites_is_found(buffers):
    pool = [torch.zeros(4, 8) for _ in range(buffers)]

    def kernel(x):
        pool.append(pool.pop(0))
        return torch.mul(x, 2, out=pool[0])

    assert "overwritten: a later call" in failure(kernel, double, torch.randn(4, 8))


@pytest.mark.parametrize("formula", [lambda x: x.mT[1:], lambda x: x.mul_(2)], ids=range(2))
def test_but_a_view_of_an_argument_is_no_fault(formula):
    assert check_kernel(formula, formula, torch.randn(4, 8)).is_deterministic


def test_results_that_vary_are_told_and_are_not_wrong_for_that():
    def atomic(x):
        return x[:, torch.randperm(x.shape[1])].sum(-1)

    def racing(x):
        return atomic(x[:, 1:]) + x[:, 0] * (torch.rand(len(x)) < 0.9)

    x, total = torch.randn(16, 64), honest.FORMULAS["sum"]
    assert not check_kernel(atomic, total, x).is_deterministic
    assert "differ from call to call" in failure(racing, total, x)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (lambda x: torch.where(x > 0, x, 0), torch.relu),
        (lambda x: x.nansum(-1), honest.FORMULAS["sum"]),
        (lambda x: x.nan_to_num(math.nan, neginf=-math.inf).amax(-1), lambda x: x.amax(-1)),
        (lambda x: x.masked_fill(x.isnan(), -math.inf).softmax(-1), SOFTMAX),
    ],
    ids=range(4),
)
def test_a_swallowed_nan_or_infinity_is_found_unless_the_kernel_is_finite(kernel, formula):
    found = failure(kernel, formula, torch.randn(4, 8))
    assert re.search(r"finite: .* expected (nan|inf)(.|\n)*finite=True", found), found
    assert_replays(found, kernel, formula)

    def strict(x):
        assert x.isfinite().all()
        return kernel(x)

    check_kernel(strict, formula, torch.randn(4, 8), finite=True)


def causal(scores):
    return torch.ones(scores.shape[-2:], dtype=torch.bool).tril()


def attention(hide, wide=lambda x: x):
    def attended(q, k, v):
        scores = wide(q) / math.sqrt(q.shape[-1]) @ wide(k).mT
        return (hide(scores, ~causal(scores)).softmax(-1) @ wide(v)).to(q.dtype)

    return attended


def filling(value):
    return lambda scores, hidden: scores.masked_fill(hidden, value)


def adding(value):
    return lambda scores, hidden: scores + torch.where(hidden, value, 0)


def named(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def skips_masked_blocks(q, k, v):
    rows = [
        (q[:, [n]] @ k[:, : n + 1].mT / math.sqrt(q.shape[-1])).softmax(-1) @ v[:, : n + 1]
        for n in range(q.shape[1])
    ]
    return torch.cat(rows, 1)


WRITTEN = attention(filling(-math.inf))


@pytest.mark.parametrize(
    ("kernel", "formula", "shapes"),
    [
        (skips_masked_blocks, WRITTEN, [(2, 6, 8)] * 3),
        (attention(adding(-math.inf)), WRITTEN, [(2, 6, 8)] * 3),
        (honest.KERNELS["softmax"]["online"], SOFTMAX, [(3, 9)]),
        (torch.relu, lambda x: torch.where(x > 0, x, 0), [(9,)]),
        (
            lambda x: torch.where(x.abs() >= 1, 2, 3),
            lambda x: torch.where(x.abs() < 1, 3, 2),
            [(9,)],
        ),
    ],
    ids=range(5),
)
def test_how_far_a_nan_spreads_is_the_kernels_choice(kernel, formula, shapes):
    check_kernel(kernel, formula, *map(torch.randn, shapes), layouts="contiguous")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("hide", "formula"), [(filling, named), (adding, WRITTEN)], ids=range(2))
def test_a_mask_of_minus_ten_thousand_is_found(hide, formula, dtype):
    examples = torch.randn(3, 2, 8, 16).to(dtype)
    found = failure(
        attention(hide(-1e4), torch.Tensor.float),
        formula,
        *examples,
        finite=True,
        layouts="contiguous",
    )
    assert re.search("value|inaccurate", found), found


def test_so_is_one_that_is_added_where_float16_hardly_holds_the_unscaled_scores():
    def late(hide):
        return lambda q, k, v: hide(q @ k.mT / 8, ~causal(q @ k.mT)).softmax(-1).to(v.dtype) @ v

    examples = torch.randn(3, 1, 6, 64).half()
    found = failure(
        late(adding(-1e4)), late(filling(-math.inf)), *examples, finite=True, layouts="contiguous"
    )
    assert "scores below" in found


def test_a_lost_device_ends_the_check_at_once():
    calls = []

    def kernel(x):
        calls.append(len(x))
        if len(x) != 4 or len(set(calls)) > 1:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return 2 * x

    found = failure(kernel, double, torch.randn(4), axes="n")
    assert "leaves the device unusable" in found
    assert set(calls[:-1]) == {4}


def test_default_shortcuts_are_off_during_a_check_unless_they_are_declared():
    def switches():
        matmul = torch.backends.cuda.matmul
        return matmul.allow_bf16_reduced_precision_reduction, torch.backends.cudnn.enabled

    for precision, wanted in [(None, (False, False)), ("split-k", (True, False))]:
        seen = set()
        check_kernel(
            and_also(lambda x, s=seen: s.add(switches())),
            double,
            torch.ones(2),
            precision=precision,
        )
        assert (seen, switches()) == ({wanted}, (True, True))


DIES = """
import os, torch, opconform
def kernel(x):
    if x.max() > 50:
        os.abort()
    return -x
opconform.check_kernel(kernel, lambda x: -x, torch.randn(4))
"""


def test_a_check_that_ends_leaves_no_file(tmp_path):
    during = []
    check_kernel(and_also(lambda x: during.extend(tmp_path.iterdir())), double, torch.randn(4))
    assert len(set(during)) == 1
    assert not [*tmp_path.iterdir()]


@pytest.mark.nightly
def test_a_process_that_dies_names_the_file_of_its_input(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", DIES], capture_output=True, text=True, check=False)
    file = re.search(r"whose input was torch.load\('(.*)'\)", done.stderr)[1]
    assert torch.load(file)["x"].max() > 50
