"""Reads a call of an op that has PyTorch's own arguments, by the function's signature or its ATen schemas."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from conformance.core.op import Op

Arguments = dict[str, Any]
_OURS = {"self": "input", "mat2": "other", "axis": "dim", "keepdims": "keepdim"}
_OF_A_REDUCTION = ("reduction", "size_average", "reduce")
# These change no value. Any other that the op lacks must be off.
_IDLE = {
    "inplace",
    "out",
    "_stacklevel",
    "momentum",
    "cudnn_enabled",
    "cudnn_enable",
    "norm_type",
    "sparse",
    "scale_grad_by_freq",
}


def bound(op: Op, function: Any, args: Sequence[Any], kwargs: Arguments) -> Arguments | None:
    """The op's inputs and attributes, or None if the call goes beyond it."""
    for names in _parameters(function):
        if len(args) <= len(names):
            given = {
                _OURS.get(k, k): v for k, v in [*zip(names, args, strict=False), *kwargs.items()]
            }
            if found := _as_the_op(op, given):
                return found
    return None


def _parameters(function: Any) -> Iterator[list[str]]:
    """Each way to name its positional arguments."""
    with contextlib.suppress(TypeError, ValueError):  # Compiled functions do not tell.
        names = list(inspect.signature(function).parameters)
        if "args" not in names:
            yield names
    packet = getattr(
        torch.ops.aten, getattr(function, "__name__", "").partition(".")[0].strip("_"), None
    )
    for overload in packet.overloads() if packet else ():
        yield [
            each.name for each in getattr(packet, overload)._schema.arguments if not each.kwarg_only
        ]


def _as_the_op(op: Op, given: Arguments) -> Arguments | None:
    if "unbiased" in given:
        if not isinstance(given["unbiased"], bool):  # It is another overload's `dim`.
            return None
        given["correction"] = int(given.pop("unbiased"))
    if "reduction" in given:
        given["reduction"] = _reduction(*(given.pop(name, None) for name in _OF_A_REDUCTION))
    attributes = op.definition.attributes
    extra = [v for k, v in given.items() if k not in {*op.inputs, *attributes, *_IDLE}]
    attrs = {k: v for k, v in given.items() if k in attributes and v is not None}
    # None is not always the default: normalize then takes all axes.
    if given.get("dim", 0) is None and attributes.get("dim") not in (None, ()):
        return None
    main = given.get(op.main_input)
    if not (isinstance(main, torch.Tensor) and main.is_floating_point()) or any(map(_is_on, extra)):
        return None
    if any(isinstance(v, torch.Tensor) and v.ndim for v in attrs.values()) or isinstance(
        attrs.get("dim"), bool
    ):
        return None
    # A number stands for a 0-d tensor.
    inputs = {
        k: v
        if v is None or isinstance(v, torch.Tensor)
        else torch.tensor(v, dtype=torch.float64).to(main.dtype)
        for k, v in given.items()
        if k in op.inputs
    }
    return inputs | attrs


def _reduction(reduction: str | int, size_average: bool | None, reduce: bool | None) -> str:
    """ATen numbers them, and the two older flags override them."""
    if size_average is None and reduce is None:
        return ("none", "mean", "sum")[reduction] if isinstance(reduction, int) else reduction
    return "none" if reduce is False else "sum" if size_average is False else "mean"


def _is_on(value: Any) -> bool:
    return isinstance(value, torch.Tensor) or bool(value)
