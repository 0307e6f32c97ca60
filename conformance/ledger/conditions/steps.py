"""Models for an op on tracked arrays whose steps or sums are kept in a 16-bit dtype."""

import functools
import math
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import Model, formula_of, tracked
from conformance.ledger.observed import Observed
from conformance.ledger.summation import running_sums
from conformance.ops.forms.arguments import each
from reference.numerics import Array, Precision
from reference.numerics.arithmetic import add, divide
from reference.numerics.named import either, unknown
from reference.numerics.tracked import Tracked, joined


def steps_in_dtype(model: Model) -> Model:
    """Rounds each step inside a named op, such as a norm, to the dtype."""
    return replace(model, precision=replace(model.precision, inner=model.precision.storage))


def adds_in_turn(model: Model) -> Model:
    """Adds the terms of each sum and product in turn, in the dtype, which a mean's divisor has too."""
    adder = functools.partial(running_sums, model.case.dtype)
    return replace(model, precision=replace(model.precision, adder=adder))


def adds_taps_in_turn(model: Model, any_layout: bool = False) -> Model:
    """Rounds each tap's part of a transposed convolution to the dtype, and adds those in turn.
    With `any_layout`, the kernel may make a plain input channels-last first.
    """

    def formula(case: Case, p: Precision) -> Tracked:
        weight = widened(case.inputs["weight"])
        taps = np.eye(math.prod(weight.shape[2:]), dtype=bool).reshape(-1, *weight.shape[2:])
        parts = [formula_of(case, p, weight=np.where(tap, weight, 0), bias=None) for tap in taps]
        # A channels-last kernel goes through the pixels, and so meets the taps backwards.
        first, *others = (summed(case, order) for order in (parts, parts[::-1]))
        found = either(first, *others) if case.layouts or any_layout else first
        # The other taps' zeros meet a pixel that is not finite here, and in no kernel.
        special = ~np.isfinite(widened(case.inputs["input"])).all()
        found = unknown(found, np.isnan(found.value) & special)
        return (
            add(found, tracked(case, p, "bias")[:, None, None]) if "bias" in case.inputs else found
        )

    def summed(case: Case, parts: list[Tracked]) -> Tracked:
        terms = joined(parts, lambda arrays: np.stack(arrays, -1))
        return running_sums(case.dtype, terms, None)[..., -1]

    return model.computing(formula)


def rounds_the_sum_first(model: Model) -> Model:
    """Rounds a scattered sum to the dtype, and then divides it by its count."""

    def formula(case: Case, p: Precision) -> Tracked:
        ones = {name: np.ones(case.inputs[name].shape) for name in ("input", "src")}
        counts = formula_of(case, p, **ones, reduce="sum").value
        return divide(formula_of(case, p, reduce="sum"), Tracked.constant(p, counts))

    return model.computing(formula)


def output_padding_reaches_the_stride(seen: Observed) -> bool:
    """On some axis, output_padding is as large as the stride."""
    attrs = seen.case.attrs
    return bool(np.greater_equal(each(attrs["output_padding"]), each(attrs["stride"])).any())


def reached_by_a_gap(seen: Observed) -> Array:
    """A pixel that is not finite would reach this element, if the dilated kernel had no gaps."""
    case, weight = seen.case, seen.case.inputs["weight"]
    spans = np.subtract(weight.shape[2:], 1) * each(case.attrs["dilation"]) + 1
    # The room of output_padding is made of further taps of 0, since there is no dilation to give it.
    further = [(0, 0), (0, 0), *((0, size) for size in each(case.attrs["output_padding"]))]
    changes = {
        "input": ~np.isfinite(widened(case.inputs["input"])),
        "weight": np.pad(np.ones((*weight.shape[:2], *spans)), further),
        "bias": None,
        "dilation": 1,
        "output_padding": 0,
    }
    return formula_of(case, Precision.of("float32"), **changes).value > 0
