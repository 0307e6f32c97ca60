"""A formula as an op: its inputs, and which of their axes vary."""

from collections.abc import Sequence

from conformance.core.op import Input, Op
from conformance.frontends.aten.tensors import Tensor, dtype_of
from conformance.kernels.formula import Formula


def spec_of(formula: Formula, axes: Sequence[str | None] | None) -> Op:
    """`axes` has a pattern for each tensor, such as "m k". A number, or `_`, keeps a size as it is."""
    tensors = formula.tensors
    patterns = (
        [axes] if isinstance(axes, str) else [None] * len(tensors) if axes is None else list(axes)
    )
    if len(patterns) != len(tensors):
        raise ValueError(
            f"axes has {len(patterns)} patterns for the {len(tensors)} tensors {', '.join(tensors)}"
        )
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
