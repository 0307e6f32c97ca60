from conformance.inputs.losses import FURTHER_PAIRS, PAIRS, kl_inputs
from conformance.spec import Input, Op, Space

OP = Op(
    name="kl_div",
    inputs={"input": Input(), "target": Input()},
    spaces=[
        Space(
            PAIRS, {"reduction": ("mean", "none", "sum", "batchmean"), "log_target": (False, True)}
        )
    ],
    draw=kl_inputs,
    # ReduceSum takes its axes as an input from 13, and ReduceMean from 18.
    opsets=(9, 12, 13, 17),
    further=[
        Space(
            FURTHER_PAIRS,
            {"reduction": ("batchmean", "none", "mean", "sum"), "log_target": (False, True)},
        )
    ],
)
