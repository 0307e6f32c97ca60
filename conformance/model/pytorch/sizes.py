"""Finds other sizes at which the model itself runs."""

import functools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from conformance.model.pytorch import whole
from conformance.model.pytorch.loading import base, fresh
from conformance.model.pytorch.resizing import resized
from conformance.model.recording.dimensions import Resizing, Sizes, chosen
from conformance.model.recording.records import TorchModel
from reference.numerics import Array

# A model within both is also tried far from its example.
_FEW_WEIGHTS, _FEW_INPUTS = 2**20, 2**13


def resizings(model: TorchModel) -> list[Resizing]:
    given = base(model)
    if not given.shapes.dimensions:
        return []
    order = [each.name for each in given.shapes.dimensions]
    finite = _finite(whole.run(flat := fresh(model), flat.example))

    @functools.cache
    def runs_at(resizing: Resizing) -> bool:
        """A NaN that the example does not give shows inputs that the model is not meant for."""
        try:
            flat = fresh(replace(model, resizing=resizing))
            outputs = whole.run(flat, flat.example)
        except Exception:
            return False
        return finite & outputs.keys() <= _finite(outputs)

    def trial(sizes: Sizes) -> Resizing | None:
        first = Resizing(tuple((name, sizes[name]) for name in order if name in sizes))
        if runs_at(first):
            return first
        second = replace(first, counts_on=False)
        return second if _differ(model, first, second) and runs_at(second) else None

    weights, inputs = (sum(t.numel() for t in of) for of in (flat.parameters(), flat.inputs()))
    return chosen(given.shapes.dimensions, trial, weights <= _FEW_WEIGHTS and inputs <= _FEW_INPUTS)


def _finite(outputs: Mapping[str, Array]) -> set[str]:
    return {name for name, array in outputs.items() if np.isfinite(array).all()}


def _differ(model: TorchModel, *resizings: Resizing) -> bool:
    given = base(model)
    first, second = (resized(given.example, given.shapes, each) for each in resizings)
    return not all(first[name].equal(second[name]) for name in first)
