"""A formula as an op: its inputs, and which of their axes vary."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.core.op import Input, Op
from conformance.frontends.aten.tensors import Tensor, dtype_of
from conformance.kernels.formula import Formula


def patterns_for(formula: Formula, axes: Any, positional: int | None = None) -> dict[str, Any]:
    """By the tensors' names. Those past the `positional` ones came by keyword, and need no pattern."""
    names = list(formula.tensors)
    if axes is None or isinstance(axes, Mapping):
        if unknown := [key for key in axes or () if key not in names]:
            raise ValueError(f"axes: {unknown[0]!r} is none of the tensors {', '.join(names)}")
        return dict.fromkeys(names) | dict(axes or {})
    patterns = list(axes) if isinstance(axes, tuple | list) else [axes]
    if len(patterns) not in (len(names), positional):
        raise ValueError(
            f"axes has {len(patterns)} patterns for the {len(names)} tensors {', '.join(names)}"
        )
    return dict.fromkeys(names) | dict(zip(names, patterns, strict=False))


def spec_of(formula: Formula, axes: Sequence[str | None] | Mapping[str, str | None] | None) -> Op:
    """`axes` has a pattern for each tensor, such as "m k". A number, or `_`, keeps a size as it is."""
    tensors, patterns = formula.tensors, patterns_for(formula, axes).values()
    sizes: dict[str, int] = {}
    inputs = {}
    for (name, tensor), pattern in zip(tensors.items(), patterns, strict=True):
        words = _words(name, tensor, pattern)
        for word, size in zip(words, tensor.shape, strict=True):
            if sizes.setdefault(word, int(word) if word.isdigit() else size) != size:
                raise ValueError(
                    f"axes: {word!r} stands for {sizes[word]}, but is {size} in {name!r}"
                )
        inputs[name] = Input(" ".join(words), [dtype_of(tensor.dtype)])
    return Op(formula, inputs, spaces=(), draw=lambda draw: {})


def _words(name: str, tensor: Tensor, pattern: str | None) -> list[str]:
    if pattern is not None and not isinstance(pattern, str):
        raise ValueError(f'axes takes a string for each tensor, such as "m k", not {pattern!r}')
    words = ["_"] * tensor.ndim if pattern is None else pattern.replace(",", " ").split()
    if len(words) != tensor.ndim or not all(
        word.isidentifier() or word.isdigit() for word in words
    ):
        raise ValueError(
            f"axes: {pattern!r} must name each of the {tensor.ndim} axes of {name!r}; _ keeps a size"
        )
    return [
        str(size) if word == "_" else word for word, size in zip(words, tensor.shape, strict=True)
    ]
