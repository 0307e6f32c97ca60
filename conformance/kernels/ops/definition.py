"""A decorated formula as a definition: its domain is where it is defined and does not overflow."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from conformance.core.variant import Tensor, axis_sizes
from conformance.kernels.domain import are_defined
from conformance.kernels.formula import Formula
from conformance.kernels.lengths import lengths_allowed
from conformance.kernels.spec import spec_of
from reference.numerics import Answer, Array, Precision


class OpFormula(Formula):
    """Its attributes are the plain values among the examples. They are fixed, but a kernel is told them."""

    def __init__(
        self, function: Callable[..., Any], examples: Sequence[Any], axes: Any, sizes: Any
    ) -> None:
        super().__init__(function, examples, {})
        self.attributes = _plain_arguments(function, examples)
        self.declared = spec_of(self, axes).inputs
        self.axes = [
            Tensor(name, each.dtypes[0], tuple(each.names(self.tensors[name].ndim)))
            for name, each in self.declared.items()
        ]
        own = axis_sizes(self.axes, [each.shape for each in self.tensors.values()])
        self.allowed = lengths_allowed(sizes, own)

    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        for name, value in self.attributes.items():
            if repr(named.pop(name, value)) != repr(value):
                raise ValueError(f"{name} is fixed at {value!r} by the examples")
        arrays = dict(zip(self.inputs, inputs, strict=False)) | named
        self._check_shapes(arrays)
        found = self.evaluated(precision, arrays)
        if not are_defined(found.answers, arrays.values()):
            raise ValueError("the formula overflows or is undefined on this input")
        if found.written != self.written:
            raise ValueError("the formula writes to other arguments here than on its examples")
        return found.answers

    def _check_shapes(self, arrays: Mapping[str, Array]) -> None:
        sizes: dict[str, int] = {}
        for tensor in self.axes:
            if len(shape := arrays[tensor.name].shape) == len(tensor.axes):
                sizes = axis_sizes([tensor], [shape]) | sizes
            if shape != (wanted := tensor.at(sizes)):
                raise ValueError(f"{tensor.name} has shape {list(shape)}, not {list(wanted)}")
        for axis, lengths in self.allowed.items():
            if sizes[axis] not in lengths:
                raise ValueError(f"the op's sizes do not let {axis} be {sizes[axis]}")


def _plain_arguments(function: Callable[..., Any], examples: Sequence[Any]) -> dict[str, Any]:
    try:
        given = inspect.signature(function).bind(*examples).arguments
    except TypeError as error:
        raise ValueError(f"the examples do not fit its parameters: {error}") from None
    except ValueError:  # PyTorch's own functions do not tell.
        return {}
    return {name: value for name, value in given.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    """Whether a case file gives it back unchanged."""
    if type(value) is tuple:
        return bool(value) and all(type(item) is int for item in value)
    if type(value) is str:
        return value.isidentifier() and value.islower() and value not in ("nan", "inf", "infinity")
    return value is None or type(value) in (bool, int, float)
