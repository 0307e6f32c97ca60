"""Runs cases on a built program, inside a worker."""

import pickle
import traceback
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from conformance.backends.device_errors import may_last
from conformance.backends.stages import OURS, Runner, describe, is_ours
from conformance.core.allocator import mallopt
from conformance.core.layouts import Operands
from conformance.core.outcome import POISON, Declined, Outcome
from reference.numerics import Array

# An outcome as plain values: quick to pickle, and equal exactly when every bit is.
Packed: TypeAlias = tuple[
    tuple[tuple[Any, tuple[int, ...], bytes], ...], str | None, str, tuple[str, ...]
]

_M_PERTURB = -6  # Runtimes allocate their own outputs. With glibc, malloc can poison them for us.


@dataclass
class LaidOutInputs:
    """A case's inputs in their layouts. They serve one program after another, until one changes them."""

    arrays: dict[str, Array]
    contents: list[tuple[tuple[int, ...], bytes]]
    constants: tuple[str, ...]

    @staticmethod
    def of(case: Operands) -> "LaidOutInputs":
        arrays = case.arrays()
        contents = [(array.shape, array.tobytes()) for array in arrays.values()]
        return LaidOutInputs(arrays, contents, case.constants)

    def changed(self) -> tuple[str, ...]:
        pairs = zip(self.arrays.items(), self.contents, strict=True)
        return tuple([name for (name, a), was in pairs if (a.shape, a.tobytes()) != was])


def packed_outcome(runner: Runner, feed: LaidOutInputs) -> Packed:
    mallopt(_M_PERTURB, POISON ^ 0xFF)
    try:
        outputs = runner(feed.arrays)
    except Exception as error:
        if not isinstance(error, Declined) and is_ours(error):
            return (), OURS, traceback.format_exc(), ()
        failed = Outcome.failed(error, describe(error))
        return (), failed.fault, failed.message, feed.changed()
    finally:
        mallopt(_M_PERTURB, 0)
    packed = [
        (a.dtype, a.shape, pickle.dumps(a) if a.dtype.hasobject else a.tobytes()) for a in outputs
    ]
    return tuple(packed), None, "", feed.changed()


def ends_its_worker(fault: str | None, message: str) -> bool:
    """After most errors of a GPU, every later case of the process would fail too."""
    return fault in ("exception", OURS) and may_last(message)


def unpacked(packed: Packed) -> Outcome:
    outputs = [
        pickle.loads(content) if dtype.hasobject else np.ndarray(shape, dtype, content)
        for dtype, shape, content in packed[0]
    ]
    return Outcome(tuple(outputs), *packed[1:])
