"""Layer, group and batch norms. Each also gives the mean and the scale, for its gradient."""

import math
from collections.abc import Sequence
from typing import Any

from conformance.frontends.aten.call import Call, Rule
from reference.numerics import Array
from reference.numerics.arithmetic import add, cast, multiply, subtract
from reference.numerics.blocks import by_rows
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import narrowed
from reference.numerics.normalising import moments, standardised
from reference.numerics.sums import along
from reference.numerics.tracked import Tracked


def _normalised(
    call: Call,
    x: Tracked,
    variance: Tracked,
    mean: Tracked,
    affine: tuple[int, ...],
    kept: bool = False,
) -> list[Tracked]:
    """The statistics may be `kept` in the dtype: a sum, and then its quotient."""
    scale = FUNCTIONS["rsqrt"](add(variance, call["eps"]))
    if kept:
        mean, scale = (each.within(_kept_error(call, each)) for each in (mean, scale))
    weight, bias = (
        each and each.reshape(*affine)
        for each in (call.optional(n, call.wide) for n in ("weight", "bias"))
    )
    found = narrowed(standardised(x, mean, scale, weight, bias), call.p)
    return [found, mean, scale]


def _kept_error(call: Call, statistic: Tracked) -> Array:
    return 2 * call.p.u * statistic.size + call.p.tiny


def _layer_norm(call: Call) -> list[Tracked]:
    shape, inner = call["input"].shape, call["normalized_shape"]
    x = call.operand("input", call.wide).reshape(math.prod(shape[: -len(inner)]), math.prod(inner))
    return list(by_rows(lambda rows: _normalised(call, rows, *moments(rows), x.shape[1:]), x))


def _group_norm(call: Call) -> list[Tracked]:
    images, groups, members = call["N"], call["group"], call["C"] // call["group"]
    x = call.operand("input", call.wide).reshape(images, groups, members, call["HxW"])
    variance, mean = (each.reshape(images, groups, 1, 1) for each in moments(along(x, (2, 3))))
    return _normalised(call, x, variance, mean, (groups, members, 1))


def _batch_norm(call: Call) -> list[Tracked]:
    images, channels, *others = call["input"].shape
    x = call.operand("input", call.wide).reshape(images, channels, math.prod(others))
    if call["training"]:
        variance, mean = moments(along(x, (0, 2)))
        count = images * math.prod(others)
        _update(call, "running_mean", mean)
        # About a mean that was kept in the dtype, the variance gains the square of that rounding.
        spread = variance.within(_kept_error(call, mean) ** 2, 1)
        _update(call, "running_var", multiply(spread, count / max(count - 1, 1)))
        return _normalised(call, x, variance, mean, (channels, 1), kept=True)
    variance, mean = (
        call.operand(name, call.wide).reshape(channels, 1)
        for name in ("running_var", "running_mean")
    )
    return _normalised(call, x, variance, mean, (channels, 1))[:1]


def _update(call: Call, name: str, statistic: Tracked) -> None:
    """Plain steps in the running statistic's dtype. The batch's may be kept in the input's first."""
    if (running := call[name]) is None:
        return
    old = call.own(name)
    new = cast(statistic.within(_kept_error(call, statistic)), old.p).reshape(*old.shape)
    momentum = call.operand("momentum", old.p)
    rest = subtract(Tracked.exact(old.p, 1), momentum)
    call.shadows.write(running, add(multiply(old, rest), multiply(new, momentum)))


def with_spare_statistics(name: str, given: Sequence[Any]) -> Sequence[Any]:
    """PyTorch's batch norm would overwrite the running statistics before the rule has read them."""
    if name != "native_batch_norm":
        return given
    return [
        *given[:3],
        *(each if each is None else each.clone() for each in given[3:5]),
        *given[5:],
    ]


RULES: dict[str, Rule] = {
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "native_batch_norm": _batch_norm,
}
