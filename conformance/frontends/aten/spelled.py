"""ATen ops that are others by another name: those on lists of tensors, scaled products and the like."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import _disable_current_modes

from conformance.frontends.aten.tensors import NoRule, Tensor

FOR_EACH = "_foreach_"
_SINGLE = {"maximum": "clamp_min", "minimum": "clamp_max", "norm": "linalg_vector_norm"}


def for_each(op: Any, given: Sequence[Any], named: Mapping[str, Any]) -> list[Tensor] | None:
    """The op of that name, on the first of each list, then on the second, and so on."""
    name = op.overloadpacket.__name__.removeprefix(FOR_EACH)
    plain = name.removesuffix("_")
    single = getattr(torch.ops.aten, _SINGLE.get(plain, plain) + name[len(plain) :], None)
    if single is None or "out" in named:
        raise NoRule(f"the formula uses {op}, which has no rule")
    given, named = list(given), dict(named)
    if plain in ("addcmul", "addcdiv") and given[3:]:
        factors = given.pop()
        named["value"] = [each.item() for each in factors] if torch.is_tensor(factors) else factors
    if plain == "norm" and given[2:]:
        named["dtype"] = given.pop()
    lists = [each for each in (*given, *named.values()) if isinstance(each, list | tuple)]
    if len({len(each) for each in lists}) > 1:
        raise ValueError(f"the lists that {op} takes differ in length")

    def one(argument: Any, at: int) -> Any:
        return argument[at] if isinstance(argument, list | tuple) else argument

    results = [
        single(*(one(each, at) for each in given), **{k: one(v, at) for k, v in named.items()})
        for at in range(len(lists[0]))
    ]
    return results if name == plain else None


def _scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor = None,
    scale_result: Tensor = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Tensor:
    """The bound for scaled operands covers a scaled product too."""
    shapes = [(scale_a, (len(a), 1)), (scale_b, (1, b.shape[1]))]
    are_plain = all(
        s.dtype == torch.float32 and (s.numel() == 1 or s.shape == n) for s, n in shapes
    )
    if not are_plain or scale_result is not None:
        raise NoRule(
            "the formula gives _scaled_mm scales for blocks or for its result, which have no rule; "
            "multiply by them in float32 instead"
        )
    found = (a.float() * scale_a) @ (b.float() * scale_b)
    return (found if bias is None else found + bias.float()).to(out_dtype or a.dtype)


def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    dtype = torch.result_type(x, exponent if exponent.is_floating_point() else 1.0)
    wide = torch.promote_types(dtype, torch.float32)
    return (x.to(wide) * exponent.to(wide).exp2()).to(dtype)


def _one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """PyTorch's own reads the largest index to check it, and that may be open."""
    if num_classes < 0 or torch._C._are_functorch_transforms_active():
        return F.one_hot(input, num_classes)
    found = input[..., None] == torch.arange(num_classes, device=input.device)
    with _disable_current_modes():
        F.one_hot(input, num_classes)  # For what it refuses.
    return found.long()


def _bincount(x: Tensor, weights: Tensor = None, minlength: int = 0) -> Tensor:
    """Only `minlength` can keep its length from depending on an index that is open."""
    with _disable_current_modes():
        length = len(torch.bincount(x, minlength=minlength))
    if length > minlength:
        length = int(x.max()) + 1
    found = x[:, None] == torch.arange(length, device=x.device)
    if weights is None:
        return found.sum(0)
    weights = weights if weights.dtype == torch.float32 else weights.double()
    return weights[:, None].where(found, 0).sum(0)


class _LogCumSumExp(torch.autograd.Function):  # type: ignore[misc]
    """PyTorch's gradient, but that it masks with −inf: a step from the lowest number may overflow."""

    @staticmethod
    def forward(x: Tensor, dim: int) -> Tensor:
        return torch.ops.aten.logcumsumexp(x, dim)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor, int], result: Tensor) -> None:
        context.save_for_backward(inputs[0], result)
        context.dim = inputs[1]

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (x, result), dim = context.saved_tensors, context.dim

        def of_positive(terms: Tensor) -> Tensor:
            logs = terms.where(terms > 0, 1).log().where(terms > 0, -math.inf)
            return ((logs - result).flip(dim).logcumsumexp(dim).flip(dim) + x).exp()

        return of_positive(upstream) - of_positive(-upstream), None


def _logcumsumexp(input: Tensor, dim: int, **others: Any) -> Tensor:
    if others or not input.requires_grad:
        return torch.ops.aten.logcumsumexp(input, dim, **others)
    return _LogCumSumExp.apply(input, dim)


# In place of these functions, wherever the formula calls them.
FUNCTIONS: dict[Any, Callable[..., Tensor]] = {
    F.one_hot: _one_hot,
    torch.logcumsumexp: _logcumsumexp,
    torch.Tensor.logcumsumexp: _logcumsumexp,
}
# In place of these ATen ops, where an operand is real or depends on rounding.
OPS: dict[str, Callable[..., Tensor]] = {
    "_scaled_mm": _scaled_mm,
    "bincount": _bincount,
    "ldexp": _ldexp,
    "ldexp_": lambda x, exponent: x.copy_(_ldexp(x, exponent)),
    "__ilshift__": torch.Tensor.bitwise_left_shift_,
    "__irshift__": torch.Tensor.bitwise_right_shift_,
}
