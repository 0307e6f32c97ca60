"""From an op's drawn arrays to a case: dtypes, memory layouts, and the input kinds it meets."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import numpy_dtype, rounded
from conformance.core.layouts import CONSTANT, LAYOUTS, fits
from conformance.core.op import Origin
from conformance.core.seeds import seed_for
from conformance.core.variant import Variant
from conformance.inputs.draw import Draw, PlainDraw
from reference.numerics import Array

_KINDS = {"broadcast": "broadcast", "channels_last": "channels-last", CONSTANT: "constant"}


@np.errstate(all="ignore")
def drawn_case(draw: Draw) -> Case:
    variant = draw.variant
    drawn = variant.op.draw(draw)
    inputs = {tensor.name: rounded(drawn[tensor.name], tensor.dtype) for tensor in variant.inputs}
    layouts = _layouts(draw, inputs) if draw.one_in(3) else {}
    constants = [name for name in inputs if variant.op.inputs[name].constant]
    if constants and draw.one_in(2):
        layouts |= dict.fromkeys(constants, CONSTANT)
    kinds = frozenset([*draw.kinds, *_shape_kinds(draw, layouts)])
    static = variant.static is not None
    return Case(variant.op, variant.dtype, inputs, variant.attrs, layouts, static, kinds=kinds)


@functools.lru_cache(maxsize=4)  # Each program of a job asks for it.
def example_case(variant: Variant) -> Case:
    return drawn_case(PlainDraw(variant))


def exhaustive_cases(variant: Variant) -> Iterator[Case]:
    """For an op of one input: all 65,536 patterns of a 16-bit float, or all 256 codes."""
    if not variant.op.exhaustive or variant.static is not None:
        return
    (tensor,), dtype = variant.inputs, numpy_dtype(variant.dtype)
    if dtype.itemsize <= 2 and tensor.axes:
        patterns = np.arange(1 << 8 * dtype.itemsize).astype(f"u{dtype.itemsize}")
        inputs = {tensor.name: patterns.view(dtype).reshape(*[1] * (len(tensor.axes) - 1), -1)}
        kinds = frozenset(["every value of the dtype"])
        yield Case(variant.op, variant.dtype, inputs, variant.attrs, kinds=kinds)


def _layouts(draw: Draw, inputs: dict[str, Array]) -> dict[str, str]:
    """Picks layouts, and repeats the first row of an input that is to be broadcast."""
    layouts = {}
    for name, array in inputs.items():
        layout = draw.choice((None, *LAYOUTS, "transposed", "strided"))
        if layout is None or array.size < 2:
            continue
        if layout == "broadcast" and array.dtype.kind != "i" and not draw.variant.op.of_integers:
            inputs[name] = array = np.repeat(array[:1], len(array), axis=0)
        layouts[name] = layout if fits(layout, array) else "strided"
    return layouts


def _shape_kinds(draw: Draw, layouts: Mapping[str, str]) -> Iterator[str]:
    variant, sizes = draw.variant, draw.sizes.values()
    if 0 in sizes:
        yield "empty axes"
    if 1 in sizes:
        yield "size-1 axes"
    for layout in layouts.values():
        yield _KINDS.get(layout, "strided") + " operands"
    yield "static shapes" if variant.static is not None else "dynamic shapes"


def formula_cases(
    origin: Origin, variant: Variant, run_seed: int, stretched: bool
) -> Iterator[Case]:
    """For an op that is a user's formula."""
    seed, static = (
        seed_for(run_seed, variant.id + "-stretched" * stretched),
        variant.static is not None,
    )
    for given, kinds in origin.samples(variant.dtype, variant.static, seed, stretched):
        met = kinds | {"static shapes" if static else "dynamic shapes"}
        yield Case(
            variant.op, variant.dtype, given.inputs, variant.attrs, given.layouts, static, kinds=met
        )
