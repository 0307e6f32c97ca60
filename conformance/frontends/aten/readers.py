"""Reads a call of a PyTorch function as a call of one of the catalogue's ops.

Most have the op's own arguments, and are bound by name. Each other has a reader, which takes the function's
arguments and gives the op's inputs and attributes.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from conformance.frontends.aten import binding
from conformance.ops import CATALOGUE

Arguments = dict[str, Any]
OPS = CATALOGUE.ops  # Loaded before a user's module can take the name `reference`.
BEYOND = "beyond"  # A reader's key for how the call goes beyond the catalogue's op.


def read(function: Any, args: Any, kwargs: Any) -> tuple[str, Arguments] | None:
    op, reader = _READERS.get(_key(function), ("", None))
    try:
        found = reader(*args, **kwargs) if reader else None
    except TypeError:  # A signature that we do not know, so the call is listed as not covered.
        found = None
    if found is None and (op := _BOUND.get(_key(function), "")):
        found = binding.bound(OPS[op], function, args, kwargs)
    if found and op == "l1_loss":  # The catalogue's does not broadcast.
        with contextlib.suppress(RuntimeError):
            found["target"] = found["target"].expand_as(found["input"])
    return None if found is None else (op, found)


def op_of(function: Any) -> str:
    """The op that some calls of it are, if any."""
    key = _key(function)
    return _READERS[key][0] if key in _READERS else _BOUND.get(key, "")


def uncovered(function: Any, name: str, tensors: Arguments) -> str:
    """What to call a call that was not read. If the catalogue has its op, this says what it lacks."""
    name = name.partition(".")[0].strip("_")
    if not op_of(function) and name not in OPS:
        return name
    first = next(iter(tensors.values()), None)
    if first is not None and not first.is_floating_point():
        return f"{name} of {str(first.dtype).removeprefix('torch.')}"
    return f"{name} as it is called here"


def _key(function: Any) -> Any:
    """`torch.ops` go by name, so that torchvision need not be imported."""
    packet = getattr(function, "overloadpacket", function)
    return getattr(packet, "_qualified_op_name", function)


def _bag(
    input: Any,
    weight: Any,
    offsets: Any = None,
    max_norm: Any = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Arguments:
    return {
        "weight": weight,
        "indices": input,
        "offsets": offsets,
        "per_sample_weights": per_sample_weights,
        "mode": mode,
        "padding_idx": padding_idx,
        "include_last_offset": include_last_offset,
        BEYOND: "" if max_norm is None else "it has a max_norm",
    }


def _native_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    *rest: Any,
    **named: Any,
) -> Arguments:
    word = ("sum", "mean", "max")[mode]
    return _bag(indices, weight, offsets, None, 2, False, word, sparse, *rest, **named)


def _roi_align(
    input: Any, rois: Any, scale: float, height: int, width: int, ratio: int, aligned: bool
) -> Arguments:
    attrs = {"output_size": (int(height), int(width)), "spatial_scale": float(scale)}
    return {"input": input, "rois": rois, **attrs, "sampling_ratio": ratio, "aligned": aligned}


def _nms(boxes: Any, scores: Any, iou_threshold: float) -> Arguments:
    return {"boxes": boxes, "scores": scores, "iou_threshold": float(iou_threshold)}


def _pool(input: Any, output_size: Any) -> Arguments | None:
    sizes = output_size if isinstance(output_size, list | tuple) else [output_size]
    return {"input": input} if all(size == 1 for size in sizes) else None


def _size(input: Any, dim: int | None = None) -> Arguments | None:
    return None if dim is None or not input.is_floating_point() else {"input": input, "dim": dim}


def _spellings(*names: str) -> list[Any]:
    """A function, a method, an ATen op, and each in place."""
    places = (torch, torch.Tensor, functional, torch.special)
    words = [name + suffix for name in names for suffix in ("", "_")]
    found = [getattr(place, word) for place in places for word in words if hasattr(place, word)]
    return [*found, *(f"aten::{word}" for word in words)]


_READ: list[tuple[str, Callable[..., Arguments | None], list[Any]]] = [
    ("embedding_bag", _bag, [functional.embedding_bag]),
    ("embedding_bag", _native_bag, [torch.embedding_bag, "aten::embedding_bag"]),
    ("roi_align", _roi_align, ["torchvision::roi_align"]),
    ("nms", _nms, ["torchvision::nms"]),
    ("global_avg_pool", _pool, [functional.adaptive_avg_pool2d, "aten::adaptive_avg_pool2d"]),
    ("size", _size, [torch.Tensor.size]),
]
_READERS = {function: (op, reader) for op, reader, functions in _READ for function in functions}
# These lack the trait `aten`, so a model check takes each call of them out of the model, and tries it alone.
_OF_CALLS = {
    "bce_with_logits": ["binary_cross_entropy_with_logits"],
    "sigmoid": ["sigmoid", "expit"],
    "neg": ["neg", "negative"],
    "bessel_i1e": ["i1e"],
    **{op: [op] for op in ("kl_div", "l1_loss", "cross_entropy", "nll_loss")},
    **{op: [op] for op in ("prelu", "exp", "relu", "ones_like")},
}
_BOUND = {
    function: op
    for op, names in ({op.name: op.aten for op in OPS.values()} | _OF_CALLS).items()
    for function in _spellings(*names, *(f"__{name}_" for name in names))
}
