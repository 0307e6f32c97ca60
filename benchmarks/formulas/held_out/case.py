"""A formula with its examples and its kernels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

Tensor = Any
Kernel = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    formula: Kernel
    examples: Callable[[], tuple[Tensor, ...]]
    axes: tuple[str | None, ...]
    correct: tuple[Kernel, ...]
    # Takes `fault=`, one of `faults`, and is correct without it.
    template: Kernel
    # Each fault's name, and why it is one.
    faults: dict[str, str]
    # Further keywords for check_kernel.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.formula.__name__

    def with_fault(self, fault: str) -> Kernel:
        return partial(self.template, fault=fault)


def tiles(size: int, block: int) -> list[slice]:
    return [slice(start, min(start + block, size)) for start in range(0, size, block)]
