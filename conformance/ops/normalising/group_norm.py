import reference
from conformance.core.op import Op, Space
from conformance.ops import forms_in
from conformance.ops.normalising import (
    CHANNELS,
    LONGEST,
    fewer_groups,
    over_pixels,
    with_parameters,
)

OP = Op(
    reference.group_norm,
    inputs=CHANNELS,
    spaces=[
        Space([with_parameters((2, 6, 4, 5), "weight bias")], {"num_groups": (2, 6)}),
        Space([with_parameters((2, 6, 4), "")], {"num_groups": (1,), "eps": (1e-3,)}),
        Space([with_parameters((2, 8), "bias")], {"num_groups": (2,)}, dtypes=["float32"]),
    ],
    draw=lambda draw: over_pixels(draw, 2),
    forms=forms_in("normalising", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9, 21),
    continuous={"eps": (1e-12, 1e-2)},
    fixed_axes=lambda attrs: ("c",),
    smaller=fewer_groups,
    further=[
        Space(
            [with_parameters((2, 64, 3, 4), "weight bias")], {"num_groups": (32,), "eps": (1e-6,)}
        ),
        Space([with_parameters((2, 9, 3, 4, 5), "weight")], {"num_groups": (3,)}),
    ],
    longest=LONGEST,
    aten=["group_norm"],
    nodes=["GroupNormalization"],
)
