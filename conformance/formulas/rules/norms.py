"""Layer, group and batch norms. Each also gives the mean and the scale, for its gradient."""

import math

from conformance.formulas.call import Call, Rule
from reference.tracked.arithmetic import add
from reference.tracked.array import Tracked
from reference.tracked.blocks import by_rows
from reference.tracked.functions import FUNCTIONS
from reference.tracked.named import narrowed
from reference.tracked.normalising import moments, standardised
from reference.tracked.sums import along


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
        mean, scale = (
            each.within(2 * call.p.u * each.size + call.p.tiny) for each in (mean, scale)
        )
    weight, bias = (
        each and each.reshape(*affine)
        for each in (call.optional(n, call.wide) for n in ("weight", "bias"))
    )
    found = narrowed(standardised(x, mean, scale, weight, bias), call.p)
    return [found, mean, scale]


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
    """Running statistics are read, but not updated."""
    images, channels, *others = call["input"].shape
    x = call.operand("input", call.wide).reshape(images, channels, math.prod(others))
    if call["training"]:
        return _normalised(call, x, *moments(along(x, (0, 2))), (channels, 1), kept=True)
    variance, mean = (
        call.operand(name, call.wide).reshape(channels, 1)
        for name in ("running_var", "running_mean")
    )
    return _normalised(call, x, variance, mean, (channels, 1))[:1]


RULES: dict[str, Rule] = {
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "native_batch_norm": _batch_norm,
}
