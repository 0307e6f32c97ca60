"""The spec that the ops along some axes of one input share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from reference.numerics import Array, Definition

MATRIX: Shapes = {"input": (2, 3)}
CUBE: Shapes = {"input": (2, 3, 4)}
LINE: Shapes = {"input": (2,)}
IMAGES: Shapes = {"input": (2, 3, 4, 5)}
SCALAR: Shapes = {"input": ()}
OVER_AXES = (
    Space([MATRIX], {"dim": (-1, None), "keepdim": (False, True)}),
    Space([CUBE], {"dim": ((0, -1),), "keepdim": (True,)}),
)
FURTHER_AXES = (
    Space([IMAGES, CUBE], {"dim": (1, (-2, -1), 0), "keepdim": (False, True)}),
    Space([LINE, SCALAR], {"dim": (0,)}),
)
ALONG_AN_AXIS = (
    Space([MATRIX], {"dim": (-1,)}),
    Space([CUBE], {"dim": (1,)}),
    Space([MATRIX], {"dim": (0,)}, dtypes=["float32"]),
)
# Kernels reduce the last axis and another in different ways.
BOTH_AXES = (Space([MATRIX], {"dim": (-1, 0)}),)
FURTHER_AXIS = (Space([IMAGES], {"dim": (1, -1, -4, 2)}), Space([LINE, SCALAR], {"dim": (0,)}))
INTEGER_SUMS = {
    "spaces": BOTH_AXES,
    "forms": forms_in("reductions", "graph", "te", pytorch=f"{__name__}.forms.pytorch_integers"),
}


def rows_op(
    definition: Definition,
    spaces: Sequence[Space],
    values: Callable[[Draw], Array] = lambda draw: terms(draw, "input"),
    least: Callable[[Mapping[str, Any]], int] = lambda attrs: 0,
    lengths: Sequence[int] = shapes.HIDDEN,
    integer_values: Callable[[Draw], Array] | None = None,
    of_integers: Mapping[str, Any] | None = None,
    **traits: Any,
) -> Op:
    """`least` gives the shortest row that the op takes. With `integer_values` it takes integers too,
    and `of_integers` has the traits that differ for them.
    """

    def draw(draw: Draw) -> dict[str, Array]:
        axes = shapes.along_dim(draw)
        shapes.rows(draw, axes, lengths)
        shapes.filled(draw, axes, least(draw.attrs))
        chosen = integer_values if integer_values and draw.variant.op.of_integers else values
        return {"input": chosen(draw)}

    traits = {"aten": [definition.name], "longest": dict.fromkeys("abcd", 4099), **traits}
    op = Op(definition, {"input": Input("a b c d e")}, spaces, draw, **traits)
    return op.with_integers(draw, **of_integers or {}) if integer_values else op
