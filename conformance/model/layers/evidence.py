"""What shows one wrong layer by itself: its model, its inputs and what it may give, as an .npz."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.core.dtypes import widened
from conformance.judging.sharpness import most_rms
from conformance.model.graph.places import Passage
from conformance.model.layers import control
from conformance.model.layers.effects import Effects
from conformance.model.layers.grouping import Layer
from conformance.model.layers.parts import varying
from conformance.model.layers.running import Runner
from conformance.model.layers.survey import ACTUAL
from conformance.model.layers.verdicts import truth_of
from reference.numerics import Array, Bounded
from reference.numerics.summation import SIGMAS


@dataclass(frozen=True)
class Expected:
    """One output. Its error may reach the `bound`, and `most_rms` of that in root mean square."""

    dtype: str
    value: Array
    bound: Array | float
    most_rms: float = 1


def of_layer(runner: Runner, layer: Layer, inputs: Mapping[str, Array]) -> bytes:
    truth = truth_of(runner.model, layer, inputs)
    expected = [
        Expected(
            truth.dtype(at).name,
            np.asarray(answer.value),
            truth.likely_limit(at) if isinstance(answer, Bounded) else 0,
            most_rms(getattr(answer, "draws", np.inf), answer.value.size) / SIGMAS,
        )
        for at, answer in enumerate(truth.answers)
    ]
    return _archive(runner.model_of([layer], inputs), varying(runner.model, inputs), expected)


def of_control(passage: Passage, effects: Effects) -> bytes:
    """It may give what its steps gave, but for how far rounding parts two honest evaluations."""
    runner, layer = control.alone(effects.survey, passage)
    expected = []
    for name in passage.outputs:
        value, spread = effects.survey.kept[ACTUAL, name], effects.spread.of(name)
        bound = 0 if spread is None else math.sqrt(2) * SIGMAS * spread
        expected.append(Expected(value.dtype.name, value, bound))
    inputs = runner.model.inputs
    return _archive(runner.model_of([layer], inputs), inputs, expected)


def _archive(content: bytes, inputs: Mapping[str, Array], expected: Sequence[Expected]) -> bytes:
    """The arrays are numbered, since a tensor's name need not be a file's. numpy stores no bfloat16."""
    arrays: dict[str, Any] = {
        "model": np.frombuffer(content, np.uint8),
        "names": np.array(list(inputs), str),
        "dtypes": np.array([each.dtype for each in expected], str),
        "input_dtypes": np.array([array.dtype.name for array in inputs.values()], str),
        "most_rms": np.array([each.most_rms for each in expected]),
    }
    for at, array in enumerate(inputs.values()):
        is_storable = array.dtype.name != "bfloat16"
        arrays[f"input_{at}"] = array if is_storable else array.astype(np.float32)
    for at, each in enumerate(expected):
        arrays[f"expected_{at}"] = widened(each.value)
        arrays[f"bound_{at}"] = np.full(each.value.shape, np.maximum(each.bound, 0), np.float64)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
