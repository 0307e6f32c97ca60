"""Models for results of the wrong shape. Each says how to read one, so that its values are judged."""

from dataclasses import replace

import numpy as np

from conformance.ledger.model import Model
from reference.numerics import Array, domain


def gains_leading_axes(model: Model) -> Model:
    """Repeats the result, which has the main input's shape, along new axes in front."""
    shape = model.case.inputs[model.case.op.main_input].shape

    def read(output: Array) -> Array:
        extra = output.ndim - len(shape)
        if extra <= 0 or output.shape[extra:] != shape:
            return output
        if not output.size:
            return output.reshape(shape) if 0 in shape else output
        first = np.asarray(output[(0,) * extra])
        same = (output == first) | ((output != output) & (first != first))
        return first if same.all() else output

    return replace(model, read=read)


def gains_a_last_axis(model: Model) -> Model:
    """Gives the result one more axis, of size 1, at its end."""
    return replace(
        model, read=lambda output: output[..., 0] if output.shape[-1:] == (1,) else output
    )


def loses_axes_of_size_one(model: Model) -> Model:
    """Gives the result without any of its axes of size 1."""
    shape = model.truth().answers[0].value.shape
    squeezed = tuple(size for size in shape if size != 1)
    return replace(
        model, read=lambda output: output.reshape(shape) if output.shape == squeezed else output
    )


def reduces_no_axis_from_the_end(model: Model) -> Model:
    """Leaves alone each axis that `dim` counts from the end."""
    model, dim = replace(model, read=lambda output: output), model.case.attrs["dim"]
    if dim is None or all(axis >= 0 for axis in domain.listed(dim)):
        return model
    if reduced := tuple(axis for axis in domain.listed(dim) if axis >= 0):
        return model.with_attributes(dim=reduced)
    # Nothing is left to reduce, which is a reduction over a further axis of size 1.
    case = model.case.with_inputs(input=model.case.inputs["input"][..., None])
    return replace(model, case=case).with_attributes(dim=-1, keepdim=False)


def pools_each_row(model: Model) -> Model:
    """Takes each row of a 3-D input for an image of its own."""
    case = model.case.with_inputs(input=model.case.inputs["input"][..., None, :])
    return replace(model, case=case, read=lambda output: output[..., None])


def loses_the_last_bag(model: Model) -> Model:
    """Gives no row for the last bag of 2-D indices. The row before is not judged, since it may
    take in that bag's indices.
    """
    inputs = model.case.inputs
    bags = {k: inputs[k][:-2] for k in ("indices", "per_sample_weights") if k in inputs}
    short, width = len(inputs["indices"]) - 1, inputs["weight"].shape[1]

    def read(output: Array) -> Array:
        if output.shape[:1] != (short,):
            return output[None]
        return output[:-1] if short else output.reshape(0, width)  # No rows may have no width.

    return replace(model, case=model.case.with_inputs(**bags), read=read)
