"""Predicates and models for what the older stack does to images."""

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import Model, formula_of, tracked
from conformance.ledger.observed import Observed
from conformance.ops.forms.arguments import each
from reference.numerics import FORMATS, Precision, domain
from reference.numerics.named import either, narrowed, picked, wide
from reference.numerics.tracked import Tracked
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.resizing import filtered


def resizes_with_onnx_defaults(model: Model, widens: bool) -> Model:
    """Reads a result of one pixel at pixel 0. Antialiasing, if it `widens` the filter at all, goes by the
    sizes, repeats the edge, and keeps bicubic's a = −0.75.
    """

    def formula(case: Case, p: Precision) -> Tracked:
        x, attrs = tracked(case, wide(p)), case.attrs
        filter = cubic(-0.75) if attrs["mode"] == "bicubic" else LINEAR
        for axis, count in enumerate(formula_of(case, p).shape[2:], 2):
            ratio = p.work(x.shape[axis]) / count
            at = (np.arange(count, dtype=p.work) + 0.5) * ratio - 0.5
            stretch = max(ratio, 1) if widens and attrs["antialias"] else 1
            x = filtered(x, axis, at * (count > 1), filter, stretch, False, p.u)
        # The weights of a repeated edge are added first, so an infinity there need not cancel.
        x = narrowed(x, p)
        return either(x, *(picked(~np.isnan(x.value), x, end) for end in (np.inf, -np.inf)))

    return model.computing(formula)


def divides_by_the_whole_kernel(model: Model) -> Model:
    """Counts what `ceil_mode` adds to a window as padding."""
    return model.with_attributes(
        divisor_override=int(np.prod(each(model.case.attrs["kernel_size"])))
    )


def adds_only_the_last_column(model: Model) -> Model:
    """Where only the columns divide evenly into adaptive windows, adds each window's last one."""

    def formula(case: Case, p: Precision) -> Tracked:
        x = case.inputs["input"]
        (rows, columns), (height, width) = x.shape[-2:], formula_of(case, p).shape[-2:]
        domain.require(rows % height and not columns % width, "other windows are added whole")
        last = np.arange(1, columns + 1) % (columns // width) == 0
        return formula_of(case, p, input=np.where(last, x, np.zeros_like(x)))

    return model.computing(formula)


def first_pixel_is_the_lowest(seen: Observed) -> bool:
    """Pixel (0, 0) of some channel is not above the lowest number."""
    first = widened(seen.case.inputs["input"])[..., 0, 0]
    return not (first > -FORMATS[seen.case.dtype].largest).all()


def reflects_into_a_cut(seen: Observed) -> bool:
    """One end of an axis is cut, and the other is padded by as much as is left."""
    sides = np.reshape(seen.case.attrs["pad"], (-1, 2))
    sizes = seen.case.inputs["input"].shape[::-1][: len(sides)]
    return bool(((sides.min(1) < 0) & (sides.max(1) >= np.maximum(sizes + sides.min(1), 1))).any())


def wraps_from_the_end(seen: Observed) -> bool:
    """The exporter's circular pad slices from the end of an axis: it pads a start, or cuts an end."""
    low, high = np.reshape(seen.case.attrs["pad"], (-1, 2)).T
    return bool(((low > 0) | (high < 0)).any())
