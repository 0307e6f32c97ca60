"""Pairs the parameters of a formula that is a module with the kernel's."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from conformance.frontends.aten.tensors import Tensor


def parameters_of(function: Callable[..., Any]) -> dict[str, Tensor]:
    """Those that require a gradient, of a module or of its `forward`."""
    module = getattr(function, "__self__", function)
    if not isinstance(module, torch.nn.Module):
        return {}
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


def paired(
    formula: Callable[..., Any], kernel: Callable[..., Any], outputs: Sequence[Tensor]
) -> dict[str, tuple[Tensor, Tensor]]:
    """By name, or else by value among those that the kernel's `outputs` depend on."""
    own, theirs = parameters_of(formula), parameters_of(kernel)
    found = {
        k: (v, theirs[k]) for k, v in own.items() if k in theirs and theirs[k].shape == v.shape
    }
    others = [*theirs.values(), *_parameters_behind(outputs)]
    for name in [name for name in own if name not in found]:
        taken = {id(twin) for _, twin in found.values()}
        alike = {
            id(each): each
            for each in others
            if id(each) not in taken and _are_equal(each, own[name])
        }
        # Of several equal ones, as new norms have, only identity tells which is which.
        if id(own[name]) in alike or len(alike) == 1:
            found[name] = own[name], alike.get(id(own[name]), next(iter(alike.values())))
    return {name: found[name] for name in own if name in found}


def _are_equal(first: Tensor, second: Tensor) -> bool:
    return bool(first.dtype == second.dtype and first.detach().cpu().equal(second.detach().cpu()))


def _parameters_behind(outputs: Sequence[Tensor]) -> list[Tensor]:
    seen: dict[Any, None] = {}
    nodes = [each.grad_fn for each in outputs]
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen[node] = None
            nodes += [earlier for earlier, _ in node.next_functions]
    variables = (getattr(node, "variable", None) for node in seen)
    return [each for each in variables if isinstance(each, torch.nn.Parameter)]
