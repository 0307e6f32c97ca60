"""Correct kernels that differ as honest ones do. None of them uses the reference."""

from benchmarks.honest import bags, bessel, classes, detection, losses, optimizers, unary, vision
from benchmarks.kernel import Kernel

KERNELS: tuple[Kernel, ...] = tuple(
    kernel
    for family in (bags, bessel, classes, detection, losses, optimizers, unary, vision)
    for kernel in family.KERNELS
)
