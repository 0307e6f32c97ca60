"""The case format of a graph."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from conformance.core.dtypes import BOOLEAN, FLOATS, INTEGERS, dtype_name
from conformance.core.errors import UsageError, folded, known_name, located
from conformance.core.graph_case import LANGUAGES, ONNX_GRAPH, GraphCase
from conformance.core.opsets import HOME_OPSET, parse_opsets
from conformance.files import arrays
from conformance.files.cases import checked_axes
from conformance.files.reading import FORMAT, check_format, converted, lowered
from reference.numerics import Array
from reports.format.graphs import GRAPH_OP, GraphNode, node_from

MOST_NODES = 200
_DTYPES = FLOATS + INTEGERS + BOOLEAN


class _GraphFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`dtype` is that of each tensor that names none. Without `outputs`, the last node gives them."""

    op: str
    nodes: tuple[str, ...]
    dtype: str = FLOATS[0]
    opset: int = HOME_OPSET
    inputs: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    outputs: tuple[str, ...] = ()
    constant_nodes: bool = False
    language: str = ONNX_GRAPH
    format: int = FORMAT


def is_graph(table: Any) -> bool:
    """Or is meant as one."""
    fields = lowered(table) if isinstance(table, dict) else {}
    return "nodes" in fields or folded(str(fields.get("op"))) == GRAPH_OP


def nodes_from(lines: tuple[str, ...]) -> tuple[GraphNode, ...]:
    if not 0 < len(lines) <= MOST_NODES:
        raise UsageError(f"nodes: there must be 1 to {MOST_NODES}, not {len(lines):,}")
    try:
        return tuple(map(node_from, lines))
    except ValueError as error:
        raise UsageError(f"nodes: {error}") from None


def graph_from(table: Any) -> GraphCase:
    """A graph whose tensors are all defined. Whether its nodes have an answer is not asked here."""
    check_format(table)
    file = converted(lowered(table), _GraphFile)
    if folded(file.op) != GRAPH_OP:
        raise UsageError(f'a case with nodes has the op "{GRAPH_OP}", not {file.op[:40]!r}')
    dtype, nodes = dtype_name(file.dtype), nodes_from(file.nodes)
    parse_opsets(str(file.opset))
    inputs, axes = _arrays("inputs", file.inputs, dtype)
    constants, _ = _arrays("constants", file.constants, dtype)
    outputs = file.outputs or tuple(filter(None, nodes[-1].outputs))
    language = known_name("language", file.language, LANGUAGES)
    case = GraphCase(
        file.opset, nodes, inputs, constants, outputs, axes, file.constant_nodes, language
    )
    _check_names(case)
    return case


def graph_table(
    case: GraphCase, write: Callable[[Array], dict[str, Any]] = arrays.written
) -> dict[str, Any]:
    """By default, what `graph_from` reads back, with every bit."""

    def entry(name: str, array: Array) -> Any:
        found = write(array)
        found |= {"dtype": array.dtype.name} if array.dtype.name != case.dtype else {}
        found |= {"axes": [*case.axes[name]]} if name in case.axes else {}
        return found["values"] if found.keys() == {"values"} else found

    table = {
        "format": FORMAT,
        "op": GRAPH_OP,
        "dtype": case.dtype,
        "opset": case.opset,
        "nodes": [*map(str, case.nodes)],
        "inputs": {name: entry(name, array) for name, array in case.inputs.items()},
        "constants": {name: entry(name, array) for name, array in case.constants.items()},
        "outputs": [*case.outputs],
    }
    table |= {"constant_nodes": True} if case.constant_nodes else {}
    return table | ({} if case.language == ONNX_GRAPH else {"language": case.language})


def _arrays(
    field: str, given: Mapping[str, Any], dtype: str
) -> tuple[dict[str, Array], dict[str, tuple[str | int, ...]]]:
    found, axes = {}, {}
    for name, value in given.items():
        with located(f"{field}.{name}"):
            table = arrays.table_of(value)
            if table.layout is not None:
                raise UsageError("a graph's tensors have no layout")
            found[name] = arrays.read(table, (dtype, *_DTYPES))
            if table.axes is not None:
                axes[name] = checked_axes(table.axes, found[name])
    return found, axes


def _check_names(case: GraphCase) -> None:
    defined: set[str] = set()

    def define(*names: str) -> None:
        for name in filter(None, names):
            if name in defined or not name.isidentifier():
                raise UsageError(f"the tensor {name!r} is defined twice, or is not a plain name")
            defined.add(name)

    def use(place: object, *names: str) -> None:
        for name in (each for each in names if each and each not in defined):
            raise UsageError(f"{place}: no input, constant or earlier node gives {name!r}")

    define(*case.inputs, *case.constants)
    for node in case.nodes:
        use(node, *node.inputs)
        define(*node.outputs)
    use("outputs", *(name or "None" for name in case.outputs))
