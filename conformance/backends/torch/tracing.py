"""A PyTorch form as a module with an example, for the exporters to trace."""

from collections.abc import Callable
from typing import Any

import torch

from conformance.backends.program import Blueprint
from conformance.backends.torch import backward
from conformance.backends.torch.eager import to_tensor


class _Traced(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    # One tuple, since torch 2.9 cannot run the shape guards that it writes for `*tensors`.
    def forward(self, tensors: tuple[torch.Tensor, ...]) -> Any:
        return self.function(*tensors)


def traceable(blueprint: Blueprint, for_jit: bool = False) -> tuple[torch.nn.Module, tuple[Any]]:
    """The module, and its arguments."""
    form = blueprint.form()

    def function(*tensors: torch.Tensor) -> Any:
        return form(**dict(zip(blueprint.example, tensors, strict=True)))

    tensors = tuple(to_tensor(array.copy()) for array in blueprint.example.values())
    if not blueprint.is_gradient:
        return _Traced(function).eval(), (tensors,)
    graph = backward.traced(function, tensors, blueprint.is_static)
    return _Traced(backward.with_size_methods(graph) if for_jit else graph).eval(), (tensors,)


def named_axes(blueprint: Blueprint) -> dict[str, dict[int, str]]:
    return {
        tensor.name: {i: axis for i, axis in enumerate(tensor.axes) if isinstance(axis, str)}
        for tensor in blueprint.inputs
    }


def dynamic_shapes(blueprint: Blueprint, dim: Callable[[str], Any]) -> Any:
    named = named_axes(blueprint).values()
    dims = {axis: dim(axis) for axes in named for axis in axes.values()}
    return (tuple({i: dims[axis] for i, axis in axes.items()} for axes in named),) if dims else None


def at_opset(model: Any, opset: int | None) -> bytes:
    """The dynamo exporter may keep another opset than it was asked for, and only log it."""
    if (found := opset_of(model)) != opset:
        raise RuntimeError(f"asked for opset {opset}, the exporter kept opset {found}")
    return model.SerializeToString()


def opset_of(model: Any) -> int:
    return next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
