import reference
from conformance.core.op import Op, Space
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS, SHARED_TARGETS, kl_inputs
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import PAIR

OP = Op(
    reference.kl_div,
    inputs=PAIR,
    spaces=[
        Space(
            PAIRS, {"reduction": ("mean", "none", "sum", "batchmean"), "log_target": (False, True)}
        ),
        Space(SHARED_TARGETS, {"reduction": ("batchmean", "mean")}, dtypes=["float32"]),
    ],
    draw=kl_inputs,
    forms=forms_in("losses", "te", pytorch="torch.nn.functional"),
    reduction=AS_A_LOSS,
    # ReduceSum takes its axes as an input from 13, and ReduceMean from 18.
    opsets=(9, 12, 13, 17),
    further=[
        Space(
            FURTHER_PAIRS,
            {"reduction": ("batchmean", "none", "mean", "sum"), "log_target": (False, True)},
        )
    ],
)
