"""Holds what a pass made of a graph to the original. Our own references evaluate it, and no runtime."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import onnx
import onnx.inliner

from conformance.core.dtypes import FLOATS, widened
from conformance.core.graph_case import GraphCase
from conformance.core.outcome import Outcome
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import constants, node_of, unknown
from conformance.frontends.onnx.protos import dtype_of, plain_node, type_of
from conformance.frontends.onnx.rules.windows import geometry
from conformance.graphs.onnx.protos import REFUSALS, axes_of, fits
from conformance.graphs.onnx.sketching import stored_in
from conformance.graphs.onnx.truth import Evaluation, concrete, evaluation_of, expected, like_for
from conformance.graphs.trials import Expectation
from conformance.judging.judge import Divergence, Truth, Verdict, judge
from conformance.model.graph.subgraph import answer_from
from reference.numerics import Array, Bounded, Precision

_VALUES_ONLY = replace(like_for(""), values_only=True)
_MOST_ELEMENTS = 1 << 22  # Thousands of times what any tensor of the original has.
_TOO_LARGE = "the rewritten model is too large to evaluate"


class Unjudged(Exception):
    """Its arguments are the types of node that have no answer."""


# A model's outputs on these inputs. What has no answer is returned, so that a worker can send it.
Evaluator = Callable[[onnx.ModelProto, Mapping[str, Array]], Outcome | Unjudged]


def outcome_of(model: onnx.ModelProto, inputs: Mapping[str, Array]) -> Outcome | Unjudged:
    try:
        return _outcome(model, {**constants(model.graph), **inputs})
    except Unjudged as error:
        return error
    except MemoryError as error:
        return Outcome(fault="memory", message=f"{_TOO_LARGE}: {error}")


def overlooked_flaw(content: bytes) -> str:
    """Why a runtime cannot load a model that ONNX's checker lets pass, or nothing."""
    model = onnx.load_from_string(content)
    opsets = sorted({e.version for e in model.opset_import if e.domain in ("", "ai.onnx")})
    if len(opsets) > 1:
        return f"it imports both the opsets {opsets[0]} and {opsets[1]}"
    if _opset(model) > onnx.defs.onnx_opset_version():
        return f"the installed onnx has no opset {_opset(model)}"
    for name, count in Counter(node.name for node in model.graph.node).items():
        if name and count > 1:
            return f"{count} nodes have the name {name}"
    try:
        stored_in(model.graph)
    except ValueError as error:
        return f"a constant cannot be read: {str(error)[:200]}"
    return ""


def verdict_on(
    content: bytes, expectation: Expectation, evaluator: Evaluator = outcome_of
) -> tuple[Outcome, Verdict]:
    """Of a valid model. Raises `Unjudged`.

    A lost input is told last, since a wrong rewrite may be what freed it.
    """
    old, model = onnx.load_from_string(expectation.program).graph, onnx.load_from_string(content)
    kept = {each.name for each in (*model.graph.input, *model.graph.initializer)}
    lost = [each for each in old.input if each.name not in kept]
    for each in lost:
        old.input.remove(each)
    _fix_forced_axes(old, model.graph, expectation.case)
    if not (change := next(_changes(old, model.graph), "")):
        outcome, verdict = verdict_on_values(model, expectation, evaluator)
        if verdict.divergences or not lost:
            return outcome, verdict
        change = f"it no longer has the input {lost[0].name}"
    outcome = Outcome(fault="interface", message=change)
    return outcome, judge(expectation.truth, outcome)


def verdict_on_values(
    model: onnx.ModelProto, expectation: Expectation, evaluator: Evaluator = outcome_of
) -> tuple[Outcome, Verdict]:
    """Of a valid model that takes the case's inputs, whatever it was made from. Raises `Unjudged`."""
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    truth, inputs = expectation.truth, expectation.case.inputs
    if isinstance(outcome := evaluator(model, inputs), Unjudged):
        raise outcome
    verdict = judge(truth, outcome, sharp=False)
    if verdict.divergences and all(each.mask is not None for each in verdict.divergences):
        verdict = _without_regrouping(verdict, truth, model, {**constants(model.graph), **inputs})
    if not verdict.divergences and (change := next(_misdeclared(model.graph, outcome), "")):
        outcome = replace(outcome, fault="interface", message=change)
        return outcome, judge(truth, outcome)
    return outcome, verdict


def lines_of(content: bytes) -> list[str]:
    return [str(plain_node(node)) for node in onnx.load_from_string(content).graph.node]


def _fix_forced_axes(old: onnx.GraphProto, new: onnx.GraphProto, case: GraphCase) -> None:
    """No caller notices that an axis got a size, if the graph could take no other, as in a MatMul."""
    declared = {each.name: axes_of(each) for each in new.input}
    ranks = [len(axes_of(each)) for each in old.output]
    for value in old.input:
        dims, sizes = value.type.tensor_type.shape.dim, case.inputs[value.name].shape
        for dim, size, now in zip(dims, sizes, declared.get(value.name, ()), strict=False):
            if dim.dim_param and now == size and not _may_vary(case, dim.dim_param, size, ranks):
                dim.dim_value = size


def _may_vary(case: GraphCase, axis: str, size: int, ranks: list[int]) -> bool:
    """Alone, or together with the other dynamic axes of its size. The outputs keep their `ranks`."""

    def resized(name: str, other: int, alone: bool) -> Array:
        array = case.inputs[name]
        axes = zip(case.axes.get(name, array.shape), array.shape, strict=True)
        varies = ((a == axis if alone else isinstance(a, str) and n == size, n) for a, n in axes)
        return np.resize(array, [other if is_varied else n for is_varied, n in varies])

    for other, alone in itertools.product({1, size + 1, 2 * size} - {size}, (True, False)):
        with contextlib.suppress(ValueError):
            inputs = {name: resized(name, other, alone) for name in case.inputs}
            values = expected(replace(case, inputs=inputs, axes={})).tensors()
            if [values[name].ndim for name in case.outputs] == ranks:
                return True
    return False


def _changes(old: onnx.GraphProto, new: onnx.GraphProto) -> Iterator[str]:
    """What a caller would notice. A dynamic axis may get another name, and an output's may get a size."""
    stored = {each.name for each in new.initializer} - {each.name for each in old.input}
    inputs = [each for each in new.input if each.name not in stored]
    for side, before, after in (("inputs", old.input, inputs), ("outputs", old.output, new.output)):
        names = [[each.name for each in values] for values in (before, after)]
        if names[0] != names[1]:
            yield f"its {side} are {', '.join(names[1]) or 'none'} instead of {', '.join(names[0])}"
        for was, now in zip(before, after, strict=False):
            types = [_outline(each, with_axes=side == "inputs") for each in (was, now)]
            if types[0] != types[1]:
                yield f"{was.name} is declared as {types[1]} instead of {types[0]}"


def _outline(value: onnx.ValueInfoProto, with_axes: bool) -> str:
    kind = value.type.tensor_type.elem_type
    axes = ", ".join("?" if isinstance(each, str) else str(each) for each in axes_of(value))
    return (dtype_of(kind).name if kind else "no tensor") + f"[{axes}]" * with_axes


def _misdeclared(graph: onnx.GraphProto, outcome: Outcome) -> Iterator[str]:
    for value, array in zip(graph.output, outcome.outputs, strict=True):
        if not fits(axes_of(value), array.shape):
            declared = _outline(value, with_axes=True)
            yield f"{value.name} is declared as {declared}, but has the shape {list(array.shape)}"


def _opset(model: onnx.ModelProto) -> int:
    return next((e.version for e in model.opset_import if e.domain in ("", "ai.onnx")), 0)


def _outcome(model: onnx.ModelProto, given: Mapping[str, Array]) -> Outcome:
    """As a faultless runtime would give it, which rounds each node's true result to its dtype."""
    opset, nodes = _opset(model), model.graph.node
    if kinds := sorted({type_of(node) for node in nodes if _has_no_reference(node, opset)}):
        raise Unjudged(*kinds)
    found = Evaluation(opset, given, _VALUES_ONLY)
    for node in nodes:
        try:
            found.add(node)
        except ValueError as error:
            is_invalid = exact.only_moves(node) or _has_misfitting_operands(node, found)
            if is_invalid or _is_invalid_at_these_sizes(model, given):
                return Outcome(fault="invalid", message=f"in the rewritten model, {error}")
            raise Unjudged(type_of(node)) from None
        for name in filter(None, node.output):
            found.values[name] = array = concrete(found.values[name])
            if (size := array.size) > _MOST_ELEMENTS:
                return Outcome(
                    fault="memory", message=f"{_TOO_LARGE}: {name} has {size:,} elements"
                )
    return Outcome(tuple(concrete(found.values[each.name]) for each in model.graph.output))


def _has_no_reference(node: onnx.NodeProto, opset: int) -> bool:
    is_sparse = any(each.HasField("sparse_tensor") for each in node.attribute)
    return is_sparse or bool(unknown(node, opset))


def _has_misfitting_operands(node: onnx.NodeProto, found: Evaluation) -> bool:
    """In a way that ONNX forbids, and its shape inference lets pass."""
    match type_of(node), [concrete(found.values[name]).shape for name in node.input if name]:
        case "Conv" | "ConvInteger", [(_, channels, *sizes), (_, per_group, *kernel), *_]:
            try:
                at = geometry(node_of(node, found.opset, ()), sizes, kernel)
            except ValueError:
                return True
            axes = zip(sizes, at.padding, kernel, at.dilation, strict=True)
            is_short = any(size + sum(pads) <= (k - 1) * gap for size, pads, k, gap in axes)
            return is_short or bool(channels != per_group * at.groups)
        case "RotaryEmbedding", [_, cosines, _]:
            return len(cosines) != 3
    return False


def _is_invalid_at_these_sizes(model: onnx.ModelProto, given: Mapping[str, Array]) -> bool:
    (fixed := onnx.ModelProto()).CopyFrom(model)
    del fixed.graph.value_info[:]
    for value in fixed.graph.input:
        for axis, size in zip(
            value.type.tensor_type.shape.dim, given[value.name].shape, strict=False
        ):
            axis.dim_value = size
    try:
        onnx.shape_inference.infer_shapes(fixed, strict_mode=True, data_prop=True)
    except REFUSALS:
        return True
    return False


def _without_regrouping(
    verdict: Verdict, truth: Truth, model: onnx.ModelProto, given: Mapping[str, Array]
) -> Verdict:
    """Where both graphs are the same in real numbers, the new one may round as it will, short of losing
    the result: half of the digits of an output's largest element.
    """
    try:
        values = evaluation_of(model.graph.node, _opset(model), given, truth.precision).values
        own = [answer_from(values[each.name]) for each in model.graph.output]
    except ValueError:
        return verdict

    def left(found: Divergence) -> Divergence:
        answer, errors = own[found.output], verdict.measured[found.output]
        dtype = truth.dtype(found.output).name
        if not (isinstance(answer, Bounded) and dtype in FLOATS):
            return found
        true = widened(np.asarray(errors.value))
        largest = np.abs(true).max(where=np.isfinite(true), initial=0)
        is_same = np.abs(answer.value - true) <= errors.bound + answer.bound
        is_kept = errors.error <= errors.bound + Precision.of(dtype).u ** 0.5 * largest
        return replace(found, mask=np.asarray(found.mask & ~(is_same & is_kept)))

    with np.errstate(all="ignore"):
        remaining = [*map(left, verdict.divergences)]
    return replace(verdict, divergences=tuple(each for each in remaining if np.any(each.mask)))
