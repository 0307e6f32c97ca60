"""What shows one wrong layer by itself: its model, its inputs and what it may give, as an .npz."""

import io
from collections.abc import Mapping

import numpy as np

from conformance.core.dtypes import widened
from conformance.judging.sharpness import most_rms
from conformance.model.layers.grouping import Layer
from conformance.model.layers.parts import varying
from conformance.model.layers.running import Runner
from conformance.model.layers.verdicts import truth_of
from reference.numerics import Array, Bounded
from reference.numerics.summation import SIGMAS


def archive(runner: Runner, layer: Layer, inputs: Mapping[str, Array]) -> bytes:
    """The arrays are numbered, since a tensor's name need not be a file's. numpy stores no bfloat16."""
    truth, content = truth_of(runner.model, layer, inputs), runner.model_of([layer], inputs)
    inputs = varying(runner.model, inputs)
    arrays = {
        "model": np.frombuffer(content, np.uint8),
        "names": np.array(list(inputs), str),
        "dtypes": np.array([truth.dtype(at).name for at in range(len(layer.outputs))], str),
        "input_dtypes": np.array([array.dtype.name for array in inputs.values()], str),
        "most_rms": np.array(
            [most_rms(getattr(a, "draws", np.inf), a.value.size) for a in truth.answers]
        )
        / SIGMAS,
    }
    for at, array in enumerate(inputs.values()):
        is_storable = array.dtype.name != "bfloat16"
        arrays[f"input_{at}"] = array if is_storable else array.astype(np.float32)
    for at, answer in enumerate(truth.answers):
        arrays[f"expected_{at}"] = widened(np.asarray(answer.value))
        limit = truth.likely_limit(at) if isinstance(answer, Bounded) else 0
        arrays[f"bound_{at}"] = np.full(answer.value.shape, np.maximum(limit, 0), np.float64)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
