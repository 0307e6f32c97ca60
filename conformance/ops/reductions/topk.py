import reference
from conformance.core.op import Space
from conformance.inputs import integers, shapes
from conformance.inputs.operands import candidates
from conformance.ops import forms_in
from conformance.ops.reductions import CUBE, IMAGES, LINE, MATRIX, rows_op

OP = rows_op(
    reference.topk,
    [
        Space([MATRIX], {"k": (2,), "largest": (True, False), "sorted": (True, False)}),
        Space([CUBE], {"k": (1, 5), "dim": (1,)}),
    ],
    candidates,
    lambda attrs: attrs["k"],
    shapes.VOCABULARY,
    integer_values=integers.candidates,
    of_integers={"spaces": [Space([MATRIX], {"k": (2,), "largest": (True, False)})]},
    further=[Space([LINE, IMAGES], {"k": (0, 3, 50), "dim": (0, -1), "largest": (True, False)})],
    forms=forms_in("reductions", "graph", "te", pytorch="torch"),
    nodes=["TopK"],
    opsets=(9, 10, 11),
)
