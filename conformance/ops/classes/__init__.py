from conformance.core.dtypes import INDICES
from conformance.core.op import Input

INPUTS = {
    "input": Input("c | n c ..."),
    "target": Input("n ...", INDICES, label=True),
    "weight": Input("c"),
}
OR_PROBABILITIES = INPUTS | {"target": Input("n ...", INDICES, label=True, real_axes="c | n c ...")}
