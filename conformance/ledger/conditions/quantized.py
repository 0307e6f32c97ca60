"""Models for the quantized sigmoid."""

import math
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model
from reference.numerics import Answer, Array, Bounded, Precision


def quantizes_a_coarse_sigmoid(model: Model) -> Model:
    """Quantizes a sigmoid that is only right to an absolute 4u."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        codes = model.derive(case, p)[0].value
        ends, reach = np.iinfo(codes.dtype), min(4 * p.u / case.attrs["output_scale"], 255)
        wide = codes.astype(np.int64)
        # A code at the top may be saturated from far above, so only a lower one is moved.
        moved = [
            np.where(wide < ends.max, np.clip(wide + steps, ends.min, ends.max), wide)
            for steps in range(-math.ceil(reach), math.ceil(reach) + 1)
        ]
        return (_any_of([codes, *(values.astype(codes.dtype) for values in moved)]),)

    return replace(model, derive=derive)


def saturates_as_uint8(model: Model) -> Model:
    """Quantizes an int8 op's result to uint8, about its zero point modulo 256."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        attrs, zero = case.attrs, case.attrs["output_zero_point"]
        points = {"zero_point": attrs["zero_point"] + 128, "output_zero_point": zero % 256}
        codes = (case.inputs["input"].astype(np.int64) + 128).astype(np.uint8)
        (found,) = model.derive(
            replace(case, inputs={"input": codes}, attrs={**attrs, **points}), p
        )
        others = found.alternatives() if isinstance(found, Bounded) else ()
        return (_any_of([answer.value.astype(np.int8) for answer in (found, *others)]),)

    return replace(model, derive=derive)


def _any_of(codes: list[Array]) -> Bounded:
    first, *others = map(Bounded.exact, codes)
    return replace(first, alternatives=lambda: others)
