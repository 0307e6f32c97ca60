"""The faults of recurrent layers. Most are of one activation, which a model puts in place of its name."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, formula_of
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Array, Precision, Tracked
from reference.numerics.named import picked
from reference.shared.gates import Activation, Gate, activations_of, with_the_cell_unclipped

_LARGEST = FORMATS["float32"].largest
_OVERFLOWS = np.log(_LARGEST)
_IN_A_CELL = {"lstm": 3, "gru": 2, "rnn": 1}


def _gates(case: Case) -> list[Gate]:
    return activations_of(
        *(case.attrs[name] for name in ("activations", "alphas", "betas", "clip"))
    )


def _with_each(model: Model, change: Callable[[Gate, int], Gate]) -> Model:
    """`change` is also given the activation's place in its cell."""
    count = _IN_A_CELL[model.case.op.name]
    gates = tuple(change(gate, at % count) for at, gate in enumerate(_gates(model.case)))
    return model.with_attributes(activations=gates)


def _some_is_given(seen: Observed, test: Callable[[Gate, Array], Array | bool]) -> bool:
    """Whether a true input of one of the activations meets the test."""
    found = []

    def watched(gate: Gate, x: Tracked) -> Tracked:
        found.append(np.any(test(gate, x.value)))
        return gate(x)

    gates = [functools.partial(watched, gate) for gate in _gates(seen.case)]
    formula_of(seen.case, replace(Precision.of("float32"), values_only=True), activations=gates)
    return any(found)


def _is(gate: Gate, *names: str) -> bool:
    return isinstance(gate, Activation) and gate.name in names


def has_activation(seen: Observed, among: list[str]) -> bool:
    """The layer has one of these activations."""
    return any(_is(gate, *among) for gate in _gates(seen.case))


def directions_differ_in_activations(seen: Observed) -> bool:
    """Each direction has activations of its own, and they are not the same."""
    gates, count = _gates(seen.case), _IN_A_CELL[seen.case.op.name]
    return gates[count:] not in ([], gates[:count])


def an_activation_is_given_no_number(seen: Observed) -> bool:
    """An activation is given NaN or an infinity."""
    return _some_is_given(seen, lambda gate, x: ~np.isfinite(x))


def a_softplus_overflows(seen: Observed) -> bool:
    """A softplus is given a value whose exponential overflows float32."""
    return has_activation(seen, ["softplus"]) and _some_is_given(
        seen, lambda gate, x: _is(gate, "softplus") and x > _OVERFLOWS
    )


def has_no_sequences(seen: Observed) -> bool:
    """The batch is empty."""
    return not seen.case.inputs["input"].shape[0 if seen.case.attrs["batch_first"] else 1]


def has_no_sequences_or_features(seen: Observed) -> bool:
    """The batch is empty, or each step's input is."""
    return has_no_sequences(seen) or not seen.case.inputs["input"].shape[2]


def has_no_steps(seen: Observed) -> bool:
    """The input's axis of time is empty."""
    return not seen.case.inputs["input"].shape[int(seen.case.attrs["batch_first"])]


def last_output(seen: Observed) -> bool:
    """The output at fault is the last."""
    return seen.output == len(seen.outcome.outputs) - 1


def leaves_the_cell_unclipped(model: Model) -> Model:
    """Clips what an LSTM's gates and candidate are given, but not what its last activation is."""
    return model.with_attributes(activations=with_the_cell_unclipped(_gates(model.case)))


def has_the_first_activations_both_ways(model: Model) -> Model:
    """Runs the reverse direction with the forward one's activations."""
    count = _IN_A_CELL[model.case.op.name]
    return model.with_attributes(activations=tuple(_gates(model.case)[:count]))


def has_a_threshold_of_zero(model: Model) -> Model:
    """Takes 0 for the alpha of a ThresholdedRelu that is given none."""

    def changed(gate: Gate, at: int) -> Gate:
        if isinstance(gate, Activation) and (gate.name, gate.parameters) == (
            "thresholdedrelu",
            (1,),
        ):
            return replace(gate, parameters=(0.0,))
        return gate

    return _with_each(model, changed)


def takes_softplus_as_written(model: Model) -> Model:
    """Takes `log(1 + eˣ)` in float32, which is infinite where eˣ is."""

    def overflowing(gate: Gate, x: Tracked) -> Tracked:
        return picked(~(x.value > _OVERFLOWS), gate(x), np.inf)

    return _with_each(
        model,
        lambda gate, at: functools.partial(overflowing, gate) if _is(gate, "softplus") else gate,
    )


def clips_nan_to_the_upper_limit(model: Model) -> Model:
    """Limits what the gates and the candidate are given to float32's range, and NaN to its upper end."""

    def limited(gate: Gate, x: Tracked) -> Tracked:
        ends = np.where(x.value < 0, -_LARGEST, _LARGEST)
        return gate(picked(np.isfinite(x.value), x, Tracked.exact(x.p, ends)))

    return _with_each(model, lambda gate, at: gate if at == 2 else functools.partial(limited, gate))


def clips_nan_to_the_lower_limit(model: Model) -> Model:
    """An activation with a clip is given that limit, negated, for NaN."""

    def limited(gate: Gate, x: Tracked) -> Tracked:
        return gate(picked(~np.isnan(x.value), x, -_LARGEST))

    def changed(gate: Gate, at: int) -> Gate:
        clips = isinstance(gate, Activation) and gate.clip is not None
        return functools.partial(limited, gate) if clips else gate

    return _with_each(model, changed)


def rectifies_nan_to_zero(model: Model) -> Model:
    """An activation that takes a maximum with 0, or compares with a threshold, gives 0 for NaN."""

    def rectified(gate: Gate, x: Tracked) -> Tracked:
        return picked(~np.isnan(x.value), gate(x), 0)

    def changed(gate: Gate, at: int) -> Gate:
        compares = _is(gate, "relu", "thresholdedrelu")
        return functools.partial(rectified, gate) if compares else gate

    return _with_each(model, changed)
