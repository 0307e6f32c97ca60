"""Groups a model's calls by their place, and turns their values into cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import numpy_dtype, rounded
from conformance.core.errors import UsageError
from conformance.core.variant import Variant
from conformance.files.cases import attributes
from conformance.model.recording.records import CodePlace, TracedCall
from conformance.ops import CATALOGUE
from reports.format.checks import Site


@dataclass(frozen=True)
class SiteCases:
    """A site, with the distinct cases that reach it. It has no `variant` if it is skipped, and no
    cases if their values were not kept.
    """

    site: Site
    variant: Variant | None
    cases: tuple[Case, ...]


def grouped(calls: Sequence[TracedCall]) -> list[SiteCases]:
    groups: dict[tuple[str, CodePlace, str, str], list[tuple[TracedCall, Case | None]]] = {}
    for call in map(_filled, calls):
        try:
            case, kind = _case(call), ""
        except (UsageError, ValueError) as error:
            case, kind = None, str(error)
        variant = case.variant().id if case else ""
        groups.setdefault((call.op, call.place, variant, kind), []).append((call, case))
    return [_calls(group, key[-1]) for key, group in groups.items()]


def _filled(call: TracedCall) -> TracedCall:
    """Zeros that take no memory stand for values that were not kept."""
    zeros = {
        k: np.broadcast_to(np.zeros((), dtype), shape)
        for k, (shape, dtype) in call.outlines.items()
    }
    return replace(call, inputs=zeros) if zeros else call


def _calls(group: Sequence[tuple[TracedCall, Case | None]], skipped: str) -> SiteCases:
    (first, case), op = group[0], CATALOGUE.ops[group[0][0].op]
    main = first.inputs.get(op.main_input)
    site = Site(
        op=op.name,
        module=first.place.module,
        file=first.place.file,
        line=first.place.line,
        dtype="" if main is None else main.dtype.name,
        attrs=dict((case or first).attrs),
        shapes={name: array.shape for name, array in first.inputs.items()},
        calls=len(group),
        skipped=skipped,
        arithmetic=op.arithmetic,
    )
    cases = {each.digest(): each for call, each in group if each and not call.outlines}
    return SiteCases(site, case.variant() if case else None, tuple(cases.values()))


def _case(call: TracedCall) -> Case:
    if call.beyond:
        raise ValueError(call.beyond)
    op = CATALOGUE.ops[call.op]
    dtype = call.inputs[op.main_input].dtype.name
    if dtype not in op.dtypes:
        raise ValueError(f"the catalogue has no {dtype} for it")
    inputs, kinds = {}, op.inputs_like(call.inputs)
    for name, array in call.inputs.items():
        if own := kinds[name].dtypes:
            inputs[name] = array if array.dtype.name in own else rounded(array, own[0])
        elif array.dtype == numpy_dtype(dtype):
            inputs[name] = array
        else:
            raise ValueError(f"{name} is {array.dtype} beside {dtype}")
    return Case(op, dtype, inputs, attributes(op, call.attrs), static=op.is_layer)
