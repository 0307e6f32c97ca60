"""`check_kernel` on gradients."""

import copy
import re

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from opconform import check_kernel
from tests.kernels.outcomes import assert_replays, failure, not_judged

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seeded_with_its_own_folder")]

ROWS = ("rows cols",)


def nightly(*values):
    return pytest.param(*values, marks=pytest.mark.nightly)


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype).requires_grad_()


def with_backward(formula, backward):
    """`backward` takes the context, the cotangents and then the inputs."""

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            ctx.copies, ctx.result = [each.clone() for each in inputs], formula(*inputs)
            return ctx.result

        @staticmethod
        def backward(ctx, *cotangents):
            return backward(ctx, *cotangents, *ctx.saved_tensors)

    return Kernel.apply


def product(a, b):
    return a * b


def as_if_contiguous(g):
    return g.as_strided(g.shape, (g.shape[1], 1)) if g.stride(1) == 2 else g


@pytest.mark.parametrize(
    ("backward", "text"),
    [
        (lambda ctx, g, a, b: (0 * g, g * a), r"the gradient of a: got -?0,"),
        (lambda ctx, g, a, b: (g * b, None), "the gradient of b is None"),
        nightly(lambda ctx, g, a, b: (g * b, 1.0001 * g * a), "the gradient of b: got"),
        nightly(lambda ctx, g, a, b: (b, a), "the gradient of a"),
        (lambda ctx, g, a, b: (g * b, g.mul_(a)), "cotangent was changed"),
        (lambda ctx, g, a, b: (b.mul_(g), g * a), "b was changed"),
        (lambda ctx, g, a, b: (ctx.copies[1].mul_(g), g * a), "in a second backward pass"),
        (lambda ctx, g, a, b: (g * b, g * a + ctx.result.data.zero_()), "result of the forward"),
        (lambda ctx, g, a, b: (as_if_contiguous(g) * b, g * a), r"cotangent \[.*\] \(transposed\)"),
        nightly(lambda ctx, g, a, b: (g.clamp(-50, 50) * b, g * a), "with a cotangent of"),
        (
            lambda ctx, g, a, b: (g * b, g * a) if ctx.needs_input_grad[0] else (None, None),
            "with only b requiring a gradient",
        ),
    ],
    ids=range(11),
)
def test_a_faulty_backward_pass_is_named_shrunk_and_replayed(backward, text):
    kernel, cases = with_backward(product, backward), 45 if "cotangent " in text else 2
    found = failure(kernel, product, leaf(2, 3), leaf(2, 3), axes=ROWS * 2, cases=cases)
    assert found.startswith("the backward pass of Kernel")
    assert re.search(text, found), found
    assert re.search(r"smallest input found: a \[[12], [12]\]", found), found
    assert_replays(found, kernel, product)


def test_gradients_are_checked_if_an_example_or_the_caller_asks():
    kernel, (a, b) = with_backward(product, lambda ctx, g, a, b: (g * b, None)), torch.randn(2, 5)
    assert check_kernel(kernel, product, a, b, cases=2).backward is None
    assert check_kernel(kernel, product, leaf(5), b, cases=2).backward.gradients == ("a",)
    assert check_kernel(kernel, product, a, leaf(5), cases=2, backward=False).backward is None
    assert "b is None" in failure(kernel, product, a, b, cases=2, backward=True)
    assert "a is None" in failure(lambda a, b: (a * b).detach(), product, leaf(5), b, cases=2)
    with torch.inference_mode():
        assert "b is None" in failure(kernel, product, a, b, cases=2, backward=True)
    with pytest.raises(ValueError, match="no tensor that has a gradient"):
        check_kernel(torch.argmax, torch.argmax, a, backward=True)


def test_a_cotangent_may_be_declared_scratch():
    kernel = with_backward(product, lambda ctx, g, a, b: (g * b, g.contiguous().mul_(a)))
    check_kernel(kernel, product, leaf(2, 3), leaf(2, 3), scratch="cotangent", cases=12)


def test_state_outside_the_context_shows():
    last = []
    kernel = with_backward(lambda x: last.append(x) or x * x, lambda ctx, g, x: 2 * g * last[-1])
    text = failure(kernel, lambda x: x * x, leaf(5), cases=3)
    assert "with another call between" in text
    assert_replays(text, kernel, lambda x: x * x)


def test_only_some_results_may_be_used():
    def both(x):
        return x.sum(0), x * 2

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(False)
            return both(x)

        @staticmethod
        def backward(ctx, first, second):
            return first + 2 * second

    check_kernel(both, both, leaf(2, 3), axes=ROWS, cases=6)
    text = failure(Kernel.apply, both, leaf(2, 3), axes=ROWS, cases=6)
    assert "with only cotangent_0 given" in text
    assert_replays(text, Kernel.apply, both)


def winners(x):
    return x == x.amax(-1, True)


def largest(x):
    return x.amax(-1)


def first_largest(x):
    return x.max(-1).values


def clamped(x):
    return x.float().clamp(-1, 1).to(x.dtype)


@pytest.mark.parametrize("dtype", [torch.bfloat16, nightly(torch.float32)])
@pytest.mark.parametrize(
    ("formula", "kernel", "is_right"),
    [
        (F.relu, with_backward(F.relu, lambda ctx, g, x: g * (x >= 0)), True),
        (F.relu, with_backward(F.relu, lambda ctx, g, x: g * (x.sign() + 1) / 2), True),
        (F.relu, with_backward(F.relu, lambda ctx, g, x: g * ((x > 0) + 2 * (x == 0))), False),
        nightly(F.relu, with_backward(F.relu, lambda ctx, g, x: g * (x > 0.6)), False),
        (torch.abs, with_backward(torch.abs, lambda ctx, g, x: g.where(x >= 0, -g)), True),
        nightly(torch.abs, with_backward(torch.abs, lambda ctx, g, x: g * x / x.abs()), False),
        (clamped, with_backward(clamped, lambda ctx, g, x: g * (x.abs() < 1)), True),
        (largest, first_largest, True),
        nightly(first_largest, largest, True),
        (first_largest, lambda x: first_largest(x.flip(-1)), True),
        (largest, with_backward(largest, lambda ctx, g, x: g[:, None] * winners(x)), False),
    ],
    ids=range(11),
)
def test_at_a_kink_or_a_tie_each_right_gradient_passes(formula, kernel, is_right, dtype):
    x = (torch.randint(-2, 3, (3, 200)) / 2).to(dtype).requires_grad_()
    if is_right:
        check_kernel(kernel, formula, x, cases=1)
    else:
        assert "the gradient of" in failure(
            kernel, formula, x[:, :6].detach().requires_grad_(), cases=30
        )


def test_the_parameters_of_a_module_have_gradients_too():
    module, x = torch.nn.Linear(3, 2), leaf(4, 3)
    twin = copy.deepcopy(module)
    for kernel in (twin, lambda x: twin(x), lambda x: x @ module.weight.T + module.bias):
        assert check_kernel(kernel, module, x, cases=2).backward.gradients == (
            "input",
            "weight",
            "bias",
        )
    twin.weight.register_hook(lambda gradient: 2 * gradient)
    assert "the gradient of weight" in failure(twin, module, x, cases=2)
    detached = lambda x: x @ module.weight.T + module.bias.detach()  # noqa: E731
    assert "gradients of bias were not checked" in not_judged(detached, module, x, cases=2)


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (lambda x: F.pad(x, (1, 1), "reflect"), "has no rule"),
        (lambda x: x.exp().add_(1), "inplace operation"),
        (lambda x: x.detach().exp(), "no result of the formula has a gradient"),
    ],
    ids=range(3),
)
def test_a_backward_pass_that_cannot_be_judged_is_not_a_pass(formula, text):
    found = not_judged(formula, formula, leaf(2, 3), cases=2)
    assert "backward pass" in found
    assert text in found


@pytest.mark.nightly
def test_a_reentrant_checkpoint_is_not_accused():
    def kernel(x):
        return checkpoint(torch.sin, x, use_reentrant=True)

    assert "use_reentrant" in not_judged(kernel, torch.sin, leaf(4), cases=2)


PLAIN = {
    "softmax": (lambda x: x.softmax(-1), ["r c"]),
    "silu": (lambda a, b: F.silu(a) * b, ["r c", "r c"]),
    "matmul": (torch.matmul, ["r c", "c r"]),
    "rms_norm": (lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), ["r c", "c"]),
    "maximum": (torch.maximum, ["r c", "r c"]),
    "mean": (lambda x: x.mean(), ["r c"]),
}


@pytest.mark.nightly
def test_a_fused_attention_may_work_its_scores_out_anew():
    def formula(q, k, v):
        return (q @ k.mT * 129**-0.5).softmax(-1) @ v

    examples = [(40 * torch.rand(1, 2, 32, 129) - 20).requires_grad_() for _ in "qkv"]
    text = not_judged(F.scaled_dot_product_attention, formula, *examples, cases=1)
    assert "nothing wrong was seen in the backward pass" in text


@pytest.mark.nightly
@pytest.mark.parametrize("name", PLAIN)
def test_plain_pytorch_passes_the_whole_search(name):
    formula, axes = PLAIN[name]
    examples = [leaf(*({"r": 4, "c": 24}[a] for a in each.split())) for each in axes]
    assert check_kernel(formula, formula, *examples, axes=axes).backward.judged > 100


def test_a_fused_backward_may_start_from_its_rounded_result_where_attention_is_written_out():
    def formula(q, k, v):
        return (q.float() @ k.float().mT / 4).softmax(-1).to(q.dtype) @ v

    def larger(q, k, v):
        return F.scaled_dot_product_attention(q + (q - q.detach()) / 20, k, v)

    for shape, draw in (((1, 2, 32, 16), torch.rand), ((1, 64, 2, 16), torch.randn)):
        examples = [draw(shape).half().requires_grad_() for _ in "qkv"]
        named = {"cotangents": 1000 * torch.randn(shape).half(), "cases": 1}
        check_kernel(F.scaled_dot_product_attention, formula, *examples, **named)
    assert "the gradient of q" in failure(larger, formula, *examples, **named)
