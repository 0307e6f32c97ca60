import reference
from conformance.core.op import Input, Op, Space
from conformance.ops import forms_in
from conformance.ops.normalising import (
    CHANNELS,
    LONGEST,
    fewer_groups,
    over_pixels,
    with_parameters,
)

_STATISTICS = "running_mean running_var"

OP = Op(
    reference.batch_norm,
    inputs={
        "input": CHANNELS["input"],
        "running_mean": Input("c"),
        "running_var": Input("c"),
        **CHANNELS,
    },
    spaces=[
        Space([with_parameters((2, 3, 4, 5), f"{_STATISTICS} weight bias")]),
        Space([with_parameters((2, 17), _STATISTICS)], {"eps": (1e-3,)}),
    ],
    draw=over_pixels,
    forms=forms_in("normalising", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9, 14, 15),
    continuous={"eps": (1e-12, 1e-2)},
    fixed_axes=lambda attrs: ("c",),
    smaller=fewer_groups,
    further=[
        Space(
            [
                with_parameters((2, 1, 3), f"{_STATISTICS} weight"),
                with_parameters((2, 9, 3, 4, 5), f"{_STATISTICS} bias"),
            ],
            {"eps": (1e-5, 1e-12)},
        )
    ],
    longest=LONGEST,
    aten=["batch_norm"],
    nodes=["BatchNormalization"],
)
