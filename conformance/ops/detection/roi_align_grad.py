from dataclasses import replace

import reference
from conformance.core.op import Input, Space
from conformance.inputs.backward import with_grad_output
from conformance.ops import forms_in
from conformance.ops.detection import roi_align


def _space(bins: tuple[int, int], only: tuple[str, ...] = (), **attrs: tuple[object, ...]) -> Space:
    shapes = {"grad_output": (6, 3, *bins), "input": (2, 3, 4, 5), "rois": (6, 5)}
    return Space([shapes], {"output_size": (bins,), **attrs}, dtypes=only)


OP = replace(
    roi_align.OP,
    definition=reference.roi_align_grad,
    inputs={"grad_output": Input("k c rows columns"), **roi_align.OP.inputs},
    spaces=[
        _space((2, 3), sampling_ratio=(-1, 2), aligned=(False, True)),
        _space((7, 7), ("float32",), spatial_scale=(0.3,), sampling_ratio=(2,)),
    ],
    draw=with_grad_output(roi_align.OP.draw),
    forms=forms_in("detection", "pytorch"),
    gradient_of="input",
    opsets=(),
    fixed_axes=lambda attrs: ("rows", "columns"),
    smaller=lambda given: (),
    further=[
        _space((1, 2), mode=("avg", "max"), spatial_scale=(1 / 16, 1.5), sampling_ratio=(0, 3))
    ],
    longest={"n": 256, "k": 131, "c": 301, "h": 301, "w": 301},
    nodes=(),
)
