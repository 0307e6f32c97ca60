"""The backward graph of a gradient op. No exporter takes autograd itself, only what it runs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

_SIZE_METHODS = {"sym_size": "size", "sym_numel": "numel"}


def traced(function: Callable[..., Any], tensors: Sequence[torch.Tensor], static: bool) -> Any:
    """Without symbolic tracing, the example's shapes would be baked into the graph."""
    return make_fx(function, tracing_mode="fake" if static else "symbolic")(*tensors)


def with_size_methods(module: Any) -> Any:
    """The TorchScript tracer follows sizes through tensor methods, but not through `torch.ops`."""
    for node in module.graph.nodes:
        name = getattr(getattr(node.target, "overloadpacket", None), "__name__", "")
        takes_a_size = any(
            isinstance(arg.meta.get("val"), torch.SymInt) for arg in node.all_input_nodes
        )
        if name in _SIZE_METHODS or (takes_a_size and hasattr(torch.Tensor, name)):
            node.op, node.target = "call_method", _SIZE_METHODS.get(name, name)
        elif node.target is torch.sym_max:  # In a mean's gradient, on torch 2.16.
            node.target = _larger_size
    module.recompile()
    return module


def _larger_size(size: Any, least: int) -> torch.Tensor:
    """To that tracer a size is a tensor, which `sym_max` refuses."""
    return torch.as_tensor(size).clamp(min=least)
