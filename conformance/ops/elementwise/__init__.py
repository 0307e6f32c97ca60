"""The specs that the functions of one input, and their gradients, share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from conformance.core.op import Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.regimes import Regime
from conformance.inputs.unary import settle
from conformance.ops import forms_in
from reference.numerics import Array, Definition

FORMS = forms_in("elementwise", "graph", "te", pytorch="torch")
_SHAPE = (2, 3)
_FURTHER_SHAPES = ((2,), (), (2, 3, 4, 5), (2, 3, 4), (2, 3, 4, 5, 6))
_OPSETS = (9,)  # No later opset changes what these ops mean.


def unary_op(
    definition: Definition,
    values: Sequence[Regime] = regimes.EVERYTHING,
    forms: Mapping[str, str] = FORMS,
    **traits: Any,
) -> Op:
    def draw(draw: Draw) -> dict[str, Array]:
        settle(draw)
        return {"input": draw.reals("input", values)}

    inputs, spaces = {"input": Input()}, [Space([{"input": _SHAPE}])]
    further = [Space([{"input": shape} for shape in _FURTHER_SHAPES])]
    return Op(
        definition, inputs, spaces, draw, forms, _OPSETS, exhaustive=True, further=further, **traits
    )


def gradient_op(definition: Definition, values: Sequence[Regime]) -> Op:
    def draw(draw: Draw) -> dict[str, Array]:
        settle(draw)
        return {"grad_output": draw.reals("grad_output"), "input": draw.reals("input", values)}

    inputs, forms = (
        {"grad_output": Input(), "input": Input()},
        forms_in("elementwise", "pytorch", "te"),
    )
    spaces = [Space([dict.fromkeys(inputs, _SHAPE)])]
    further = [Space([dict.fromkeys(inputs, shape) for shape in _FURTHER_SHAPES])]
    return Op(
        definition, inputs, spaces, draw, forms, _OPSETS, gradient_of="input", further=further
    )


def function_op(
    definition: Definition,
    values: Sequence[Regime] = regimes.EVERYTHING,
    *,
    forms: Mapping[str, str],
    settings: Sequence[Mapping[str, Any]] = (),
    opsets: Sequence[int] = _OPSETS,
    **traits: Any,
) -> Op:
    """Each of `settings` is one choice of attributes."""
    plain = unary_op(definition, values, forms)
    spaces = [
        Space([{"input": _SHAPE}], {name: [value] for name, value in each.items()})
        for each in settings
    ]
    further = [replace(space, attrs=spaces[0].attrs if spaces else {}) for space in plain.further]
    traits = {
        "aten": [definition.name],
        "longest": {"d1": 4099, "d2": 4099, "d3": 301, "d4": 301, "d5": 301},
        **traits,
    }
    return replace(plain, spaces=spaces or plain.spaces, further=further, opsets=opsets, **traits)
