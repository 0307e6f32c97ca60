"""Kernels with exactly one fault each, and the sound kernels that they are made from."""

from benchmarks.faulty import boxes, classes, gathering, losses, regions, unary, updates
from benchmarks.faulty.base import Base
from benchmarks.kernel import Kernel

_FAMILIES = (unary, losses, classes, boxes, regions, gathering, updates)

KERNELS: tuple[Kernel, ...] = tuple(kernel for family in _FAMILIES for kernel in family.KERNELS)
BASES: tuple[Kernel, ...] = tuple(
    Kernel(base.op, base.op, "sound", base)
    for family in _FAMILIES
    for base in vars(family).values()
    if isinstance(base, Base)
)
