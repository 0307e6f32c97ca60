"""Smaller and plainer graphs to try in place of one that shows a fault. Some will not be valid."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from conformance.core.dtypes import FLOATS, is_float, rounded, widened
from conformance.core.graph_case import GraphCase
from conformance.graphs.cutting import only, rebuilt, renamed
from conformance.graphs.trials import Expectation
from reference.numerics import Array
from reports.format.graphs import GraphNode


def with_fewer_nodes(whole: Expectation, plain_kinds: Sequence[str]) -> Iterator[GraphCase]:
    """Most faults need one node or two, so those come first."""
    case, wiring = whole.case, whole.wiring
    names = [node.name for node in case.nodes]
    if len(names) > 1:
        yield from (only(whole, [name]) for name in names)
    if len(names) > 3:
        for node in case.nodes:
            before = (wiring.writers[name] for name in node.inputs if name in wiring.writers)
            yield from (only(whole, [each.name, node.name]) for each in before)
    if len(case.outputs) > 1:
        yield from (replace(case, outputs=(name,)).pruned() for name in case.outputs)
        for name in case.outputs:
            yield replace(case, outputs=tuple(n for n in case.outputs if n != name)).pruned()
    if len(names) > 1:
        for keeps_uses, name in itertools.product((False, True), reversed(names)):
            yield only(whole, [each for each in names if each != name], keeps_uses)
        for node in case.nodes:
            yield from _bypassing(whole, node)
        for node in (each for each in case.nodes if each.kind not in plain_kinds):
            yield from (found for kind in plain_kinds for found in _standing_in(whole, node, kind))


def of_one_node(case: GraphCase, kind: str) -> GraphCase:
    """It has nothing of the case but its language, its opset and its dtype."""
    x = rounded(np.array([1.5, -2.0]), case.dtype if case.dtype in FLOATS else "float32")
    node = GraphNode(kind, ("x",), ("y",))
    return GraphCase(case.opset, (node,), {"x": x}, {}, ("y",), language=case.language)


def plainer(whole: Expectation) -> Iterator[GraphCase]:
    """The same nodes, with fewer and rounder numbers."""
    case = whole.case
    if case.axes:
        yield replace(case, axes={})
    if case.constant_nodes:
        yield replace(case, constant_nodes=False)
    for size in sorted({n for array in case.given.values() for n in array.shape}, reverse=True):
        for less, everywhere in itertools.product(range(1, min(size, 4)), (False, True)):
            yield _shorter(case, size, less, everywhere)
    for name, array in case.given.items():
        if array.ndim > 1 and array.shape[0] == 1 and name not in case.axes:
            yield _with(case, {name: array[0]})
        yield from (_with(case, {name: each}) for each in _rounder(array))


def with_plain_names(case: GraphCase) -> GraphCase:
    made = [name for node in case.nodes for name in node.outputs if name]
    groups = {
        "x": [*case.inputs],
        "c": [*case.constants],
        "y": [name for name in made if name in case.outputs],
        "t": [name for name in made if name not in case.outputs],
    }
    names = {
        name: f"{letter}{at + 1}" if len(group) > 1 else letter
        for letter, group in groups.items()
        for at, name in enumerate(group)
    }
    return replace(
        case,
        nodes=tuple(renamed(node, names) for node in case.nodes),
        inputs={names[name]: array for name, array in case.inputs.items()},
        constants={names[name]: array for name, array in case.constants.items()},
        outputs=tuple(names[name] for name in case.outputs),
        axes={names[name]: axes for name, axes in case.axes.items()},
    )


def _alike(whole: Expectation, node: GraphNode) -> Iterator[str]:
    """Its inputs that could take the place of its output."""
    values, is_last = whole.wiring.values, node.name not in whole.wiring.readers
    for name in filter(None, dict.fromkeys(node.inputs)):
        own, given = values[node.name], values[name]
        if is_last or (own.shape, own.dtype) == (given.shape, given.dtype):
            yield name


def _bypassing(whole: Expectation, node: GraphNode) -> Iterator[GraphCase]:
    for name in _alike(whole, node) if node.name in whole.wiring.readers else ():
        nodes = [renamed(each, {node.name: name}) for each in whole.case.nodes if each is not node]
        yield rebuilt(
            whole, nodes, [each for each in whole.case.outputs if each not in node.outputs]
        )


def _standing_in(whole: Expectation, node: GraphNode, kind: str) -> Iterator[GraphCase]:
    """A fault may need some node before or after it. Each finding of it should then name the same."""

    def replaced(source: str) -> list[GraphNode]:
        plain = GraphNode(kind, (source,), (node.name,))
        return [plain if each is node else each for each in whole.case.nodes]

    case, wiring = whole.case, whole.wiring
    if len([*filter(None, node.outputs)]) > 1:
        return
    for name in (each for each in _alike(whole, node) if each not in wiring.constants):
        yield replace(case, nodes=tuple(replaced(name))).pruned()
    if wiring.writers.keys().isdisjoint(node.inputs):
        fresh = f"{node.name}_given"
        inputs = {**case.inputs, fresh: wiring.values[node.name]}
        yield replace(case, nodes=tuple(replaced(fresh)), inputs=inputs).pruned()


def _shorter(case: GraphCase, size: int, less: int, everywhere: bool) -> GraphCase:
    """With each axis of that size cut. `everywhere`, that number changes in constants, such as shapes."""
    found = {}
    for name, array in case.given.items():
        found[name] = array[(*(slice(less if n == size else None) for n in array.shape), ...)]
        if everywhere and name in case.constants and array.dtype == np.int64:
            found[name] = np.where(array == size, less, array)
    axes = {name: tuple(less if n == size else n for n in own) for name, own in case.axes.items()}
    return replace(_with(case, found), axes=axes)


def _rounder(array: Array) -> Iterator[Array]:
    """Each is rounder than the array itself, so that shrinking ends. No number becomes 0, as a
    scale must not.
    """
    if not is_float(array.dtype):
        return
    for digits in range(3):
        size = np.maximum(np.round(np.abs(values := widened(array)), digits), 10.0**-digits)
        found = rounded(np.sign(values) * size, array.dtype.name)
        if np.array_equal(found, array):
            return
        yield found


def _with(case: GraphCase, arrays: Mapping[str, Array]) -> GraphCase:
    inputs, constants = (
        {name: np.array(arrays.get(name, array), order="C") for name, array in each.items()}
        for each in (case.inputs, case.constants)
    )
    return replace(case, inputs=inputs, constants=constants)
