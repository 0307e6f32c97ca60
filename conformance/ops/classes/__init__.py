from conformance.core.dtypes import INDICES
from conformance.core.op import Input
from conformance.core.variant import Variant

INPUTS = {
    "input": Input("c | n c ..."),
    "target": Input("n ...", INDICES, label=True),
    "weight": Input("c"),
}
OR_PROBABILITIES = INPUTS | {"target": Input("n ...", INDICES, label=True, real_axes="c | n c ...")}


def has_probabilities(variant: Variant) -> bool:
    return any(t.name == "target" and t.dtype == variant.dtype for t in variant.inputs)
