"""Layer, group and batch norms. Each also gives the mean and the scale, for its gradient."""

from collections.abc import Sequence
from typing import Any

import reference
from conformance.frontends.aten.call import Call, Rule
from reference.numerics import Tracked
from reference.shared.norms import by_batch, by_group, by_layer, moved_towards


def _operands(call: Call) -> tuple[Tracked, Tracked | None, Tracked | None]:
    return call.own("input"), call.optional("weight"), call.optional("bias")


def _layer_norm(call: Call) -> Sequence[Tracked]:
    return by_layer(call.p, *_operands(call), call["normalized_shape"], call["eps"])


def _group_norm(call: Call) -> Sequence[Tracked]:
    return by_group(call.p, *_operands(call), call["group"], call["eps"])


def _batch_norm(call: Call) -> Tracked | Sequence[Tracked]:
    (x, weight, bias), running = _operands(call), ("running_mean", "running_var")
    if not call["training"]:
        mean, variance = map(call.own, running)
        return call.step(reference.batch_norm, x, mean, variance, weight, bias, eps=call["eps"])
    found, statistics = by_batch(call.p, x, weight, bias, call["eps"])
    for name, new in zip(running, statistics, strict=True):
        if call[name] is not None:
            call.shadows.write(call[name], moved_towards(call.own(name), new, call["momentum"]))
    return found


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
