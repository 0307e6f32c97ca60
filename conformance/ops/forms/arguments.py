"""PyTorch's attributes, as ONNX and TOPI take them."""

from typing import Any


def each(sizes: Any, count: int = 2) -> list[Any]:
    """One for each of `count` axes."""
    given = list(sizes) if isinstance(sizes, tuple) else [sizes]
    return given * (count // len(given))


def axes_of(dim: int | tuple[int, ...] | None) -> list[int] | None:
    """None stands for all."""
    return [dim] if isinstance(dim, int) else list(dim) if dim else None


def default_axis(dim: int | None, rank: int) -> int:
    """That of a softmax."""
    return int(rank not in (0, 1, 3)) if dim is None else dim
