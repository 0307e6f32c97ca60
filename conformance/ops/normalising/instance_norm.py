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

OP = Op(
    reference.instance_norm,
    inputs={
        "input": CHANNELS["input"],
        "running_mean": Input("c"),
        "running_var": Input("c"),
        **CHANNELS,
    },
    spaces=[
        Space([with_parameters((2, 3, 4, 5), "weight bias")]),
        Space([with_parameters((2, 3, 4), "")], {"eps": (1e-3,)}),
        Space(
            [with_parameters((2, 3, 4, 5), "running_mean running_var weight")],
            {"use_input_stats": (False,)},
        ),
    ],
    draw=lambda draw: over_pixels(draw, 2),
    forms=forms_in("normalising", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9,),
    continuous={"eps": (1e-12, 1e-2)},
    fixed_axes=lambda attrs: ("c",),
    smaller=fewer_groups,
    further=[
        Space([with_parameters((2, 17, 3, 4, 5), "bias"), with_parameters((2, 1, 3), "weight")])
    ],
    longest=LONGEST,
    aten=["instance_norm"],
    nodes=["InstanceNormalization"],
)
