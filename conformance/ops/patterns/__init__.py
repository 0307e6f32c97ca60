"""Patterns that onnxruntime fuses. Only their ONNX form exists, since it must be spelled exactly."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import all_terms
from conformance.ops import forms_in
from reference.numerics import Array, Definition


def pattern_op(
    definition: Definition,
    inputs: Mapping[str, Input],
    example: Shapes,
    *choices: Mapping[str, Sequence[Any]],
    **traits: Any,
) -> Op:
    """The first of every choice is the pattern itself, which is also taken in float16."""

    def draw(draw: Draw) -> dict[str, Array]:
        draw.spread(shapes.every_input(draw), empty="H" not in draw.axes("input"))
        return all_terms(draw)

    plain = Space([example], {name: values[:1] for name, values in choices[0].items()})
    spaces = [plain, *(Space([example], each, dtypes=["float32"]) for each in choices)]
    traits = {"draw": draw, "opsets": (), "dtypes": ("float32", "float16"), **traits}
    return Op(definition, inputs, spaces, forms=forms_in("patterns", "graph"), **traits)
