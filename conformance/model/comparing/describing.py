"""Tells a change in the terms of the two files."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from conformance.frontends.onnx.evaluation import attributes
from conformance.frontends.onnx.protos import subgraphs
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import InReals
from conformance.model.comparing.losses import relative_error
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.partings import Change
from conformance.model.comparing.regions import between
from conformance.model.graph.origins import origin_of
from conformance.model.layers.distance import gaps, numbers
from reference.numerics import Array
from reports.format.comparison import Parting
from reports.format.layers import NOT_FINITE

# Nodes. Of a longer run that never meets the original again, only the first are named.
_MOST_PLACED = 12


def described(found: Alignment, change: Change, inputs: str) -> Parting:
    pair, shared = found.pair, found.met()
    is_new = change.counterpart not in {
        n for name, each in found.tensors.items() if name not in found.forced for n in each.matches
    } or not _is_taken(found, change)
    own = _working(pair.converted, change.nodes)
    theirs = _working(pair.original, between(pair.original, [change.counterpart] * is_new, shared))
    if not (is_placed := change.is_placed or len(own) <= _MOST_PLACED):
        own, theirs = _first(pair.converted, own), _first(pair.original, theirs)
    true = pair.true[change.counterpart]
    value = (
        change.value.reshape(true.shape)
        if change.is_placed and change.value is not None and change.value.size == true.size
        else change.value
    )
    told = [*_differences(found, own[0], theirs[0])] if _are_alike(pair, own, theirs) else []
    if value is None or value.shape != true.shape:
        told.append(
            "it gives no result"
            if value is None
            else f"its result has the shape {list(value.shape)}, and not {list(true.shape)}"
        )
    origin = origin_of(_likely_source(pair, own, theirs))
    return Parting(
        *_named(pair.converted, own),
        *_named(pair.original, theirs),
        "; ".join(told),
        relative_error(value, true),
        _effect(found, change.counterpart, value),
        inputs,
        is_placed,
        origin.module or "",
        origin.file,
        origin.line,
    )


def _likely_source(pair: Pair, own: Sequence[int], theirs: Sequence[int]) -> onnx.NodeProto:
    """A fused node has the name of the one that does most of its work."""
    first, nodes = pair.converted.origin(own[0]), [*map(pair.original.origin, theirs)]
    return next((each for each in nodes if each.name == first.name), nodes[-1] if nodes else first)


def _are_alike(pair: Pair, own: Sequence[int], theirs: Sequence[int]) -> bool:
    """One node of one type in each model, which may have taken in its activation."""
    kinds = [pair.original.graph.nodes[at].op_type for at in theirs]
    first = pair.converted.graph.nodes[own[0]]
    expected = f"Fused{kinds[0]}" if len(kinds) == 2 else kinds[0] if len(kinds) == 1 else ""
    return len(own) == 1 and first.op_type == expected and not any(True for _ in subgraphs(first))


def _is_taken(found: Alignment, change: Change) -> bool:
    """Whether the changed nodes take the very tensor that they should give."""
    reads = found.pair.converted.graph.reads
    return any(
        change.counterpart in found.matches(name) for at in change.nodes for name in reads[at]
    )


def _working(model: InReals, nodes: Sequence[int]) -> list[int]:
    """Those that compute, or else those that move data."""
    moving = [at for at in nodes if model.graph.nodes[at].op_type != "Identity"]
    return [at for at in nodes if model.computes[at]] or moving or [*nodes[-1:]]


def _first(model: InReals, nodes: Sequence[int]) -> list[int]:
    """Those that follow none of the others."""
    graph, later, found, own = model.graph, set[str](), [], set(nodes)
    for at in range(nodes[0], nodes[-1] + 1) if nodes else ():
        follows = not later.isdisjoint(graph.reads[at])
        found += [at] * (at in own and not follows)
        later.update(graph.nodes[at].output if follows or at in own else ())
    return found


def _named(model: InReals, nodes: Sequence[int]) -> tuple[tuple[str, ...], str]:
    kinds = {node.name: node.op_type for node in map(model.origin, nodes)}
    return tuple(kinds), " + ".join([*kinds.values()][:_MOST_PLACED])


def _differences(found: Alignment, at: int, other: int) -> Iterator[str]:
    """Between two nodes of one type."""
    pair = found.pair
    own, theirs = pair.converted.graph.nodes[at], pair.original.graph.nodes[other]
    if own.output[0] in pair.ends and (others := found.matches(own.input[0])):
        yield f"this output holds the original's {others[0]}"
        return
    new, old = (
        attributes(own, pair.converted.graph.opset),
        attributes(theirs, pair.original.graph.opset),
    )
    for name in sorted(new.keys() & old.keys()):
        if new[name] != old[name] and not isinstance(new[name], onnx.TensorProto):
            yield f"its {name} is {_brief(new[name])}, and was {_brief(old[name])}"
    for place, (name, was) in enumerate(zip(own.input, theirs.input, strict=False)):
        if not (name and was) or name in pair.restored.loose:
            continue
        if pair.converted.is_varying(name) or pair.original.is_varying(was):
            if (
                found.matches(name)
                and was not in found.matches(name)
                and was in found.pair.true.shapes
                and was in found.met()
            ):
                yield f"its input {place} is the original's {found.matches(name)[0]}, and was {was}"
        elif was in pair.true and (name in found.tensors or name in pair.converted.graph.weights):
            yield from _changed_constant(was, numbers(found.value(name)), numbers(pair.true[was]))


def _changed_constant(name: str, new: Array, old: Array) -> Iterator[str]:
    if new.shape != old.shape or not (changed := gaps(new, old) > 0).any():
        return
    if new.size <= 4:
        yield f"its constant {name} is {_brief(new.tolist())}, and was {_brief(old.tolist())}"
    else:
        yield f"{np.count_nonzero(changed):,} of the {new.size:,} elements of its constant {name} differ"


def _brief(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else f"{value!s:.60}"


def _effect(found: Alignment, name: str, value: Array | None) -> float | None:
    """On the original's outputs, with that one tensor changed."""
    pair, errors = found.pair, []
    if value is None or value.shape != pair.true.shapes[name]:
        return None
    graph = pair.original.graph
    inputs = {**pair.true.inputs, name: value} if name in graph.inputs else pair.true.inputs
    for _, outputs in pair.machine.walk(graph, inputs):
        outputs |= {name: value} if name in outputs else {}
        errors += [relative_error(outputs[n], pair.true[n]) for n in graph.outputs if n in outputs]
    return max(errors) if len(errors) == len(graph.outputs) else NOT_FINITE
