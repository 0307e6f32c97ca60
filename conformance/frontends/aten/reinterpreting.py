"""`view(dtype)`. A shadow is kept in one dtype, so such a view is a copy that follows every write."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from conformance.frontends.aten.tensors import WHOLE_OF_SIZE, Tensor


@dataclass
class TwinTensors:
    """Pairs of tensors that stand for the same memory."""

    pairs: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def follow(self, written: Tensor, copy: Callable[[Tensor, Tensor], None]) -> None:
        """`copy` writes its second argument's bits to its first, and so comes back here."""
        every, memory = self.pairs, written.untyped_storage()
        for at, pair in enumerate(every):
            for source, target in (pair, pair[::-1]):
                if source.untyped_storage() is memory:
                    self.pairs = every[:at] + every[at + 1 :]
                    copy(target, source)
        self.pairs = every


def regrouped(whole: Tensor, size: int) -> Tensor:
    """Whole numbers as ones of another size in bytes. The lowest byte comes first."""
    old, dtype = whole.element_size(), WHOLE_OF_SIZE[size]
    bits = 8 * min(old, size)
    wide, mask = whole.long(), (1 << bits) - 1
    if size < old:
        parts = [(wide >> at) & mask for at in range(0, 8 * old, bits)]
        return torch.stack(parts, -1).flatten(-2).to(dtype)
    found: Any = 0
    for at, part in enumerate((wide & mask).unflatten(-1, (-1, size // old)).unbind(-1)):
        found = (part << at * bits) | found
    return found.to(dtype)
