"""The spec that the ops along some axes of one input share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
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
FURTHER_AXIS = (Space([IMAGES], {"dim": (1, -1, -4, 2)}), Space([LINE, SCALAR], {"dim": (0,)}))


def rows_op(
    definition: Definition,
    spaces: Sequence[Space],
    values: Callable[[Draw], Array] = lambda draw: terms(draw, "input"),
    least: Callable[[Mapping[str, Any]], int] = lambda attrs: 0,
    lengths: Sequence[int] = shapes.HIDDEN,
    **traits: Any,
) -> Op:
    """`least` gives the shortest row that the op takes."""

    def draw(draw: Draw) -> dict[str, Array]:
        axes = shapes.along_dim(draw)
        shapes.rows(draw, axes, lengths)
        shapes.filled(draw, axes, least(draw.attrs))
        return {"input": values(draw)}

    traits = {"aten": [definition.name], "longest": dict.fromkeys("abcd", 4099), **traits}
    return Op(definition, {"input": Input("a b c d e")}, spaces, draw, **traits)
