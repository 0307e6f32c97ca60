"""Searches for an input on which a user's kernel does not conform to their formula."""

import itertools
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.assertions.calls import operand_format
from conformance.assertions.kernel_trials import Trials
from conformance.assertions.replay_code import replay_lines
from conformance.assertions.wording import explanation
from conformance.core.case import Case
from conformance.core.layouts import LAYOUTS, fits
from conformance.formulas.costs import Costs
from conformance.formulas.domain import are_defined
from conformance.formulas.formula import Formula, dtype_under_test
from conformance.formulas.spec import spec_of
from conformance.inputs import around
from conformance.judging.judge import Truth
from conformance.search.judged import JudgedCase
from conformance.search.shrink import shrunk

_ROUNDS = 8  # Through the kinds of values.
# Our own time. A slow kernel's does not count, up to a point, so that it meets the same cases.
_SEARCH_SECONDS, _SHRINK_SECONDS, _KERNEL_SECONDS = 6.0, 2.5, 60.0
_LEAST_CASES = 6
_NUMERIC = {"value", "inaccurate"}

Found = tuple[str, Truth]  # A case, and what kind it is.


def objection(
    kernel: Callable[..., Any],
    function: Callable[..., Any],
    examples: Sequence[Any],
    axes: Any,
    seed: int,
    precision: Any,
) -> str:
    """Why the kernel does not conform; empty if it does."""
    if not callable(kernel):
        raise ValueError(f"the kernel must be a function, not {type(kernel).__name__}")
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"seed takes a whole number from 0 up, not {seed!r}")
    formula = Formula(function, examples, {})
    if not (arrays := formula.arrays()):
        raise ValueError(
            "give an example of each argument of the formula; at least one must be a tensor"
        )
    example = Case(spec_of(formula, axes), dtype_under_test([*arrays.values()]), arrays, {})
    trials = Trials.of(kernel, formula, example, operand_format(precision))
    statuses: Counter[str] = Counter()
    with warnings.catch_warnings(action="ignore"):  # Those about inputs that the user never chose.
        for kind, truth in _in_time(_cases(trials, example, np.random.default_rng(seed)), trials):
            if (judged := trials.judged(truth)).parts:
                return _message(trials, example, judged, f"{kind}, with seed={seed}")
            statuses[judged.status] += 1
    _check_something_was_judged(formula.name, statuses)
    return ""


def _in_time(cases: Iterator[Found | None], trials: Trials) -> Iterator[Found]:
    started = None
    for count, case in enumerate(cases):
        if case:
            yield case
        started = started or time.monotonic() - trials.kernel_seconds  # After the imports.
        ours = time.monotonic() - started - trials.kernel_seconds
        if count >= _LEAST_CASES and (
            ours > _SEARCH_SECONDS or trials.kernel_seconds > _KERNEL_SECONDS
        ):
            return


def _cases(trials: Trials, example: Case, rng: np.random.Generator) -> Iterator[Found | None]:
    """None stands for a draw on which the formula is undefined."""
    truth, variant = Truth.of(example, trials.precision), example.variant()
    # Infinities in the examples are meant, so an infinite result of them is judged.
    yield ("the examples", truth) if are_defined(truth.answers, ()) else None
    own = example.sizes(variant)
    costs = Costs.of(trials.formula, {tensor.name: tensor.axes for tensor in variant.inputs})

    def case(
        rng: np.random.Generator, kind: str, sizes: Mapping[str, int], varied: bool = False
    ) -> Found | None:
        shapes = {
            t.name: tuple(sizes[a] if isinstance(a, str) else a for a in t.axes)
            for t in variant.inputs
        }
        inputs = around.drawn(
            rng, example.inputs, shapes, kind, apart=varied and rng.random() < 0.6
        )
        repaired = (
            example.with_inputs(**each) for each in around.repairs(inputs, example.inputs, sizes)
        )
        laid = (
            _with_layouts(rng, each) if varied and rng.random() < 0.4 else each for each in repaired
        )
        return next(((kind, truth) for truth in map(trials.truth, laid) if truth), None)

    for turn in range(_ROUNDS):
        # Every other round is small, so that a dear formula sees each kind too.
        most = around.MOST_ELEMENTS // (2 if turn % 2 else 32)
        for number, kind in enumerate(around.KINDS):
            as_given = not own or (turn == 0 and number < 2) or (turn > 1 and number == turn)
            sizes = own if as_given else costs.within(around.other_sizes(rng, own), most)
            yield case(rng, kind, sizes, varied=turn > 0 or number > 8)
        for axis in own if turn < len(around.LONG_KINDS) else ():
            for sizes in (dict.fromkeys(own, 2) | {axis: length} for length in (0, *around.LONG)):
                if costs.largest(sizes) <= around.MOST_ELEMENTS:
                    yield case(rng, around.LONG_KINDS[turn], sizes)


def _with_layouts(rng: np.random.Generator, case: Case) -> Case:
    name, layout = str(rng.choice(list(case.inputs))), str(rng.choice(LAYOUTS))
    array = case.inputs[name]
    if layout == "broadcast" and array.ndim > 1 and array.size:
        array = np.array(np.broadcast_to(array[:1], array.shape), order="C")
    return (
        replace(case.with_inputs(**{name: array}), layouts={name: layout})
        if fits(layout, array)
        else case
    )


def _message(trials: Trials, example: Case, first: JudgedCase, origin: str) -> str:
    symptom, least = first.parts[0][0].symptom, first
    alike = _NUMERIC if symptom in _NUMERIC else {symptom}

    def still_fails(case: Case) -> bool:
        nonlocal least
        truth = trials.truth(case)
        judged = trials.judged(truth) if truth else None
        if judged and any(divergence.symptom in alike for divergence, _ in judged.parts):
            least = judged
        return least is judged

    shrunk(first.truth.case, example.variant(), still_fails, _SHRINK_SECONDS)
    name = getattr(trials.kernel, "__name__", "the kernel").replace("<lambda>", "the kernel")
    lines = [
        f"{name} does not conform to {trials.formula.name} in {example.dtype}",
        f"The smallest input found: {_shapes(least)}",
    ]
    lines += [f"  {line}" for line in explanation(least)[1:]]
    lines.append(f"First seen on {origin}" + (f": {_shapes(first)}" if least is not first else ""))
    lines += [
        f"  {line}" for line in itertools.islice(explanation(first), 1, 2) if least is not first
    ]
    return "\n".join([*lines, *replay_lines(trials, least.truth.case)])


def _shapes(judged: JudgedCase) -> str:
    case = judged.truth.case
    layouts = {name: f" ({layout})" for name, layout in case.layouts.items()}
    return ", ".join(
        f"{name} {list(a.shape)}{layouts.get(name, '')}" for name, a in case.inputs.items()
    )


def _check_something_was_judged(name: str, statuses: Counter[str]) -> None:
    if not statuses:
        raise ValueError(
            f"nothing was checked: {name} overflows or is undefined on every input that was tried"
        )
    if statuses.keys() == {"unsupported"}:
        raise ValueError("nothing was checked: the kernel declined every input")
    if statuses["unchecked"] > 3 * statuses["pass"]:
        count = f"{statuses['unchecked']} of {statuses['unchecked'] + statuses['pass']} inputs"
        warnings.warn(f"{name}: the bound is too wide on {count} for a pass to count", stacklevel=4)
