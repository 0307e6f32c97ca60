"""No entry of our ledger excuses a wrong answer that its bug cannot produce.

Wrong answers are made up for each entry's witness and for the cases of real sizes that meet it, and
are set against the whole ledger of each program that the entry covers.
"""

import contextlib
import functools
import itertools
from unittest import mock

import msgspec
import numpy as np
import pytest

import reference
from conformance.backends import environment
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import CODES, FLOATS, is_float, rounded, widened
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from conformance.ledger.entries import our_ledger, parts
from conformance.ledger.matching import Ledger
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.torchscript.models import wraps_the_uncut_axis
from conformance.ops import CATALOGUE
from conformance.search.judged import JudgedCase, Subject
from reference.numerics import Bounded, Precision
from tests.helpers import RELEASED_OPS, case, each_witnessed
from tests.ledger.own_answers import ALWAYS, ANYTHING, PRODUCES, WIDER
from tests.real_sizes import drawn_cases, real_cases


def places_by_witness():
    """A merged entry is held to each of its parts: a witness, and the places that follow it."""
    found = {}
    for entry in our_ledger(CATALOGUE).divergence:  # The objects that a loaded ledger holds.
        for place in () if entry.is_of_graphs else entry.places:
            if place is entry or place.alias:
                found[place.name] = own = []
            own.append(place)
    return found


PLACES = places_by_witness()
# A model that is invalid gives no answer to excuse.
ENTRIES = [first for first, *_ in PLACES.values() if "invalid" not in first.symptoms]

# For an entry of a wrong shape that has values: the bug's result, from the case and the right one.
MISSHAPEN = {
    "torchscript-0-d-bce-gains-an-axis": lambda c, right: right[None],
    "torchscript-pools-rows-of-a-3-d-input": lambda c, right: reference.global_avg_pool(
        c.inputs["input"][:, :, None]
    )[..., 0],
    "torch-2-d-bags-obey-include-last-offset": lambda c, right: right[:-1],
    "exported-2-d-bags-obey-include-last-offset": lambda c, right: right[:-1],
    "tvm-size-is-the-whole-shape": lambda c, right: np.array(c.inputs["input"].shape),
    "tvm-summed-gradient-gains-axes": lambda c, right: np.stack([right, right]),
    "tvm-3-d-nll-loss-gains-axes": lambda c, right: right[None],
    "torchscript-drops-keepdim-without-a-dim": lambda c, right: right.reshape(()),
    "dynamo-argmax-of-all-keeps-one-axis": lambda c, right: right.reshape(1),
    "tvm-export-reads-the-grid-channels-first": lambda c, right: reference.grid_sample(
        c.inputs["input"], np.moveaxis(c.inputs["grid"][:, :2], 1, -1), **c.attrs
    ),
    "dynamo-linear-with-a-1-d-weight-gains-an-axis": lambda c, right: right[..., None],
    "ort-float64-attention-loses-axes": lambda c, right: right.squeeze(),
    "tvm-export-zips-sliced-axes": lambda c, right: right[tuple(map(np.arange, right.shape[:3]))],
    "openvino-max-pool-keeps-a-window-of-padding": lambda c, right: np.pad(
        right, [(0, 0)] * (right.ndim - 2) + [(0, 1)] * 2
    ),
    "torchscript-circular-pad-cannot-cut": lambda c, right: (
        wraps_the_uncut_axis(Model(c, Precision.of(c.dtype))).truth().answers[0].value
    ),
}


def wrong_values(right, bound):
    # A few percent, unless the reference itself allows that much.
    off = np.fmax(0.04 * np.abs(right), 3 * bound)
    constants = {"zeros": 0, "1,000": 1000, "NaN": np.nan, "inf": np.inf, "-inf": -np.inf}
    found = {name: np.full(right.shape, value) for name, value in constants.items()}
    found |= {"negated": -right, "doubled": 2 * right, "high": right + off, "low": right - off}
    return found | {"another shape": np.stack([right] * 3, -1)}


def wrong_selections(right, count):
    if is_float(right.dtype):  # The scores of the kept boxes, and 0 for the others.
        right = widened(right)
        return wrong_values(right, 0) | {"moved": np.roll(right, 1)}
    found = {"nothing": right[:0], "everything": np.arange(count), "reversed": right[::-1]}
    found |= {"without the best": right[1:], "twice": np.repeat(right, 2)}
    found |= {} if count else {"one": np.zeros(1)}
    return found | {"others": np.setdiff1d(np.arange(count), right)}


def faulty_forms(entry, name, truth):
    """The right outputs, and the same in the dtype or the shape that the entry predicts."""
    right = [rounded(a.value, truth.dtype(i).name) for i, a in enumerate(truth.answers)]
    if "dtype" in entry.symptoms:
        is_widened = {"is": "actual_dtype", "among": ["int64"]} in entry.when
        return (
            [right, [rounded(right[0], "int64" if is_widened else "float32"), *right[1:]]]
            if len(right) == 1 or truth.case.op.name in RELEASED_OPS
            else [right]
        )
    if name in MISSHAPEN and "shape" in entry.symptoms and (entry.behaves_as or entry in ENTRIES):
        wrong = rounded(MISSHAPEN[name](truth.case, right[0]), right[0].dtype.name)
        return [right, [wrong]] if differs(wrong, right[0]) else [right]
    return [right]


def wrong_outcomes(truth, outputs):
    """Each spoils one output, so that another cannot give it away."""
    for i, (answer, output) in enumerate(zip(truth.answers, outputs, strict=True)):
        if isinstance(answer, Bounded):
            bound = answer.bound if output.shape == answer.value.shape else np.max(answer.bound)
            wrong = wrong_values(widened(output) * 1.0, bound)
        elif "boxes" in truth.case.inputs:
            wrong = wrong_selections(output, len(truth.case.inputs["boxes"]))
        else:
            wrong = wrong_values(widened(output) * 1.0, 1)
        tried = [output]
        for name, values in wrong.items():
            spoiled = rounded(values, output.dtype.name)
            if not all(differs(spoiled, earlier) for earlier in tried):
                continue
            tried.append(spoiled)
            outcome = Outcome((*outputs[:i], spoiled, *outputs[i + 1 :]))
            if any(d.symptom != "dtype" for d in judge(truth, outcome).divergences):
                yield name, outcome


def differs(first, second):
    return not np.array_equal(widened(first), widened(second), equal_nan=True)


class NeedsOutcome(Exception):
    pass


class NotRun:
    def __getattr__(self, name):
        raise NeedsOutcome


def meets(entry, given):
    """Whether the entry's conditions on the input hold. Those on the result are left open."""

    def holds(call):
        predicate, parameters = parts(call, Observed)
        try:
            found = predicate(Observed(given, NotRun(), 1, NotRun()), **parameters)
        except NeedsOutcome:
            return True
        return np.any(np.logical_not(found) if "not" in call else found)

    return (not entry.dtypes or given.dtype in entry.dtypes) and all(map(holds, entry.when))


@functools.cache
def ledger_on(flags, *versions):
    with (
        mock.patch.object(environment, "versions", return_value=dict(versions)),
        mock.patch.object(environment, "processor_flags", return_value=flags),
    ):
        return Ledger.load()


def ledger_with(entry):
    """That of the oldest stack for an entry that was fixed since, and else that of the newest."""
    end = 0 if entry.fixed_in else -1
    seen = {name: versions[end] for e in ENTRIES for name, versions in e.versions.items()}
    flags = frozenset(flag for flag, has in entry.processor.items() if has)
    return ledger_on(flags, *(seen | {k: v[end] for k, v in entry.versions.items()}).items())


def scoped_ledgers(entry, given):
    """Each different ledger that a program under the entry gets."""
    backends = [b for b in REGISTRY.backends.values() if b.offers(given.op.name)]
    programs = [
        Program(given.variant(), b.at(opset)) for b in backends for opset in (9, 10, 15, 18, 23, 28)
    ]
    every = map(ledger_with(entry).scoped, programs)
    return list({ledger.key: ledger for ledger in every if entry in ledger.entries}.values())


def excuses(entry, judged):
    """Whether it excuses the answer, or most of it: a few elements left over prove little."""
    own = [part for part, by in judged.parts if by == entry and part.symptom != "dtype"]
    excused = sum(np.sum(part.mask) for part in own if part.mask is not None)
    wrong = sum(np.sum(part.mask) for part, _ in judged.parts if part.mask is not None)
    return bool(own) and (judged.status != "fail" or (wrong >= 20 and excused > wrong / 2))


truth_of = functools.cache(Truth.of)


def usual(op):
    return FLOATS[::2] if "float32" in CATALOGUE.ops[op].dtypes else CODES


def could_meet(entry, given):
    """Whether other values and sizes could, given the conditions that a variant settles."""
    settled = {"attribute", "attribute_given", "codes_are", "input_given", "input_rank"}
    when = tuple(call for call in entry.when if settled & {call.get("is"), call.get("not")})
    return meets(msgspec.structs.replace(entry, when=when), given)


def cases_of(entry):
    real = {
        (op, f"{label} {dtype}"): given
        for op in entry.ops
        for (label, dtype), given in real_cases(op).items()
        if meets(entry, given)
    }
    for op in (op for op in entry.ops if op not in RELEASED_OPS or not real):
        for dtype in (
            dtype for dtype in entry.dtypes or usual(op) if dtype in CATALOGUE.ops[op].every_dtype
        ):
            found = (
                pair
                for pair in drawn_cases(op, dtype, functools.partial(could_meet, entry))
                if meets(entry, pair[1]) and in_domain(pair[1])
            )
            real |= {
                (op, f"{op} {label} {dtype}"): given for label, given in itertools.islice(found, 1)
            }
    is_first = any(entry == each for each in ENTRIES)
    return (
        {(entry.witness.case["op"], "witness"): entry.witness_case(), **real} if is_first else real
    )


def in_domain(given):
    with contextlib.suppress(ValueError):
        return bool(truth_of(given))
    return False


@pytest.mark.slow
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
@pytest.mark.rotates
@np.errstate(all="ignore")
def test_an_entry_excuses_only_what_its_bug_can_produce(entry):
    excused = set()
    places = [place for place in PLACES[entry.name] if "invalid" not in place.symptoms]
    for place, label, given in (
        (p, label, c) for p in places for (_, label), c in cases_of(p).items()
    ):
        truth, ledgers = truth_of(given), scoped_ledgers(place, given)
        forms = faulty_forms(place, entry.name, truth)
        wrong = [pair for outputs in forms for pair in wrong_outcomes(truth, outputs)]
        assert ledgers
        # A drawn case can have one element, or an answer that is not finite.
        assert len(wrong) >= (4 if given in real_cases(given.op.name).values() else 1), label
        for ledger in ledgers:
            for outputs in forms[1:]:
                assert JudgedCase.of(truth, Outcome(tuple(outputs)), ledger).status == "known", (
                    label
                )
            for name, outcome in wrong:
                if excuses(place, JudgedCase.of(truth, outcome, ledger)):
                    excused.add((label, name))
    if entry.name in ANYTHING:
        assert excused
        return
    own = {
        (label, name)
        for label, names in PRODUCES.get(entry.name, {}).items()
        for name in names.split()
    }
    further = {pair for pair in excused - own if not is_listed(entry, *pair)}
    assert own <= excused
    assert not further
    assert excused > own or entry.name not in ALWAYS | WIDER, "it is listed without need"


def is_listed(entry, label, name):
    wider = WIDER.get(entry.name, {}).get(" ".join(label.split()[-2:]), "")
    return f" {name} " in f" {ALWAYS.get(entry.name, '')} {wider} "


@pytest.mark.slow
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
@pytest.mark.rotates
def test_a_case_of_a_real_size_meets_an_entry_in_each_of_its_dtypes(entry):
    witness, *real = cases_of(entry).values()
    inputs = witness.inputs
    if any(not v.size for v in inputs.values()) or not inputs[witness.op.main_input].ndim:
        return  # The fault needs an empty or a 0-d input.
    dtypes = entry.dtypes or CATALOGUE.ops[witness.op.name].dtypes
    if witness.op.name not in RELEASED_OPS:  # Its cases are drawn, in float32 and float16.
        dtypes = [dtype for dtype in entry.dtypes or FLOATS[::2] if dtype in witness.op.dtypes]
    assert {given.dtype for given in real} >= set(dtypes), "add a case to tests/real_sizes.py"


def test_every_entry_of_a_wrong_shape_is_tried_in_that_shape():
    shapes = [entry for entry in ENTRIES if "shape" in entry.symptoms]
    with_values = {e.name for e in shapes if all(v.size for v in e.witness_case().inputs.values())}
    assert with_values == set(MISSHAPEN)


def statuses(given, backend, names):
    truth = Truth.of(given)
    ledger = Ledger.load().scoped(Program(given.variant(), REGISTRY.backends[backend].at(18)))
    wrong = wrong_values(truth.answers[0].value, 0)
    outcomes = [Outcome((rounded(wrong[name], given.dtype),)) for name in names]
    return {JudgedCase.of(truth, outcome, ledger).status for outcome in outcomes}


@pytest.mark.parametrize("backend", ["ort-dynamo", "ort-torchscript"])
@pytest.mark.parametrize("label", [0, 1])
def test_one_low_logit_does_not_excuse_a_float16_mean(backend, label):
    logits = np.r_[-6.5, np.linspace(-0.9, 0.9, 63)]
    given = case("bce_with_logits", "float16", input=logits, target=[label] * 64)
    assert statuses(given, backend, ["zeros", "negated", "1,000", "NaN"]) == {"fail"}


@pytest.mark.parametrize("op", ["nll_loss", "cross_entropy"])
def test_a_bfloat16_batch_of_256_does_not_excuse_any_loss(op):
    given = real_cases(op)["mean", "bfloat16"]
    assert statuses(given, "torch", ["zeros", "negated", "1,000", "NaN"]) == {"fail"}


def test_a_float16_feature_map_does_not_excuse_any_roi_align():
    given = real_cases("roi_align")["plain", "float16"]
    assert statuses(given, "torch", ["zeros", "negated", "doubled"]) == {"fail"}


@pytest.mark.parametrize("backend", ["torch", "ort-graph"])
@pytest.mark.parametrize(("column", "status"), [(0, "known"), (4, "fail")])
def test_pixel_0_excuses_nan_only_in_the_bins_that_reach_outside(backend, column, status, ledger):
    given = real_cases("roi_align")["inf", "float32"]
    truth, program = Truth.of(given), Program(given.variant(), REGISTRY.backends[backend].at(18))
    result = rounded(truth.answers[0].value, "float32")
    result[0, 0, 4, column] = np.nan
    assert JudgedCase.of(truth, Outcome((result,)), ledger.scoped(program)).status == status


FOLLOWED = [
    entry
    for entry in Ledger.load().witnessed
    if entry.behaves_as and "float16" in entry.dtypes and "value" in entry.symptoms
]


@each_witnessed(FOLLOWED)
def test_what_a_16_bit_kernel_really_gives_at_a_real_size_is_excused(entry, pool, ledger):
    target = REGISTRY.backends[entry.witness.backend].at(entry.witness.opset)
    witness, *real = cases_of(entry).values()
    for given in (given for given in real if given.op is witness.op):
        judged = Subject.of(Program(given.variant(), target), pool, ledger).judged(given)
        assert judged.status != "fail", (given.variant().id, judged.parts)
