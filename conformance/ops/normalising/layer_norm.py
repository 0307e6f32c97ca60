import reference
from conformance.core.op import Input, Op
from conformance.ops import forms_in
from conformance.ops.normalising import last_axes_space, normalized_axes, over_last_axes

OP = Op(
    reference.layer_norm,
    inputs=dict.fromkeys(("input", "weight", "bias"), Input()),
    spaces=[
        last_axes_space((2, 3, 17), 1, "weight bias", 1e-5, 1e-12),
        last_axes_space((2, 3, 4), 2, ""),
        last_axes_space((2, 4096), 1, "weight"),
        last_axes_space((2, 5), 1, "bias", 0.1, dtypes=["float32"]),
    ],
    draw=over_last_axes,
    forms=forms_in("normalising", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9, 17),
    continuous={"eps": (1e-12, 1e-2)},
    fixed_axes=normalized_axes,
    further=[
        last_axes_space((2, 1), 1, "weight bias"),
        last_axes_space((64,), 1, "weight bias", 0.0, 1e-6),
        last_axes_space((2, 3, 768), 1, "weight bias"),
        last_axes_space((2, 5, 7, 9), 3, "weight"),
    ],
    longest=dict.fromkeys(("d2", "d3", "d4"), 131),
    aten=["layer_norm"],
    nodes=["LayerNormalization"],
)
