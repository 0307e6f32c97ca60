"""Turns a loss's shapes and strategy into those of its gradient."""

from collections.abc import Callable, Mapping, Sequence

from conformance.core.op import Shapes
from conformance.inputs.draw import Draw
from reference.numerics import Array

Strategy = Callable[[Draw], Mapping[str, Array]]


def unreduced(shapes: Sequence[Shapes]) -> list[Shapes]:
    return [{"grad_output": given["input"], **given} for given in shapes]


def scalar(shapes: Sequence[Shapes]) -> list[Shapes]:
    return [{"grad_output": (), **given} for given in shapes]


def with_grad_output(forward: Strategy) -> Strategy:
    def strategy(draw: Draw) -> Mapping[str, Array]:
        inputs = forward(draw)  # First, since it settles the sizes.
        return {"grad_output": draw.reals("grad_output"), **inputs}

    return strategy
