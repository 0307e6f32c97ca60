"""Puts the nodes of a model's local functions in the place of their calls.

ONNX's own inliner drops the defaults of attributes and the functions' imports, and does not say where
a node came from.
"""

from collections.abc import Iterable, Iterator, Sequence

import onnx
from onnx import helper

from conformance.core.errors import UsageError
from conformance.frontends.onnx import protos
from conformance.frontends.onnx.protos import FUNCTION, LEFT_WHOLE, every_node, note_on, subgraphs
from conformance.model.graph.names import Names

Key = tuple[str, str, str]
_MOST_NODES = 2_000_000  # Functions that each call the next twice make any number.


def key_of(call: onnx.NodeProto) -> Key:
    return call.domain, call.op_type, call.overload


def functions_of(model: onnx.ModelProto) -> dict[Key, onnx.FunctionProto]:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def inline(model: onnx.ModelProto) -> None:
    """A node keeps its name in the first call, and is `name@call` in a later one."""
    _Inliner(model).inline(model.graph, ())


class _Inliner:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, self._functions, self._count = model, functions_of(model), 0
        nodes = [*every_node(model.graph.node)]
        graphs = [model.graph, *(body for node in nodes for body in subgraphs(node))]
        self._tensors = Names(name for each in graphs for name in protos.defined_in(each))
        self._nodes = Names(node.name for node in nodes)

    def inline(self, graph: onnx.GraphProto, callers: Sequence[Key]) -> None:
        found = onnx.GraphProto(node=[*self._expanded(graph.node, callers)])
        graph.ClearField("node")
        graph.node.extend(found.node)

    def _expanded(
        self, nodes: Iterable[onnx.NodeProto], callers: Sequence[Key]
    ) -> Iterator[onnx.NodeProto]:
        for node in nodes:
            for body in subgraphs(node):
                self.inline(body, callers)
            if not (function := self._functions.get(key := key_of(node))):
                yield node
            elif key in callers:
                raise UsageError(f"is not valid ONNX: its function {function.name} calls itself")
            elif why := self._conflict(function):
                node.metadata_props.add(key=LEFT_WHOLE, value=why)
                yield node
            else:
                yield from self._expanded(self._body(node, function), (*callers, key))

    def _conflict(self, function: onnx.FunctionProto) -> str:
        """The model gets the imports that it lacks. ONNX allows another opset only for the same ops."""
        ours = {_domain(each.domain): each.version for each in self._model.opset_import}
        theirs = {_domain(each.domain): each.version for each in function.opset_import}
        lacking = (helper.make_opsetid(*each) for each in theirs.items() if each[0] not in ours)
        self._model.opset_import.extend(lacking)
        for node in every_node(function.node):
            domain = _domain(node.domain)
            opsets = {each[domain] for each in (ours, theirs) if domain in each}
            if len({_version(node.op_type, opset, domain) for opset in opsets}) > 1:
                return (
                    f"its function imports opset {theirs[domain]}, whose {node.op_type} is not "
                    f"that of the model's opset {ours[domain]}, which ONNX does not allow"
                )
        return ""

    def _body(self, call: onnx.NodeProto, function: onnx.FunctionProto) -> list[onnx.NodeProto]:
        self._count += len(function.node)
        if self._count > _MOST_NODES:
            raise UsageError(f"has more than {_MOST_NODES:,} nodes in the calls of its functions")
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise UsageError(
                f"is not valid ONNX: {call.name} has more inputs or outputs than {function.name}"
            )

        def fresh(name: str) -> str:
            return self._tensors.fresh(name, call.name)

        names = dict.fromkeys(function.input, "") | dict(
            zip(function.input, call.input, strict=False)
        )
        copies = []
        for formal, actual in zip(function.output, call.output, strict=False):
            if actual and names.setdefault(formal, actual) != actual:
                copies.append(helper.make_node("Identity", [names[formal]], [actual], formal))
        own = (name for node in function.node for name in node.output if name)
        names |= {name: fresh(name) for name in own if name not in names}
        found = [protos.renamed(node, names, fresh) for node in function.node] + copies
        given = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
        for node in [*every_node(found)]:
            node.name = self._nodes.fresh(node.name, call.name)
            _bind(node, given)
            _note(node, call, function)
        return found


def _bind(node: onnx.NodeProto, given: dict[str, onnx.AttributeProto]) -> None:
    """An attribute that the call does not give, and that has no default, is absent."""
    for at, attribute in reversed([*enumerate(node.attribute)]):
        if attribute.ref_attr_name in given:
            name = attribute.name
            attribute.CopyFrom(given[attribute.ref_attr_name])
            attribute.name = name
        elif attribute.ref_attr_name:
            del node.attribute[at]


def _note(node: onnx.NodeProto, call: onnx.NodeProto, function: onnx.FunctionProto) -> None:
    """An exporter's notes on the call, such as its source line, hold for its nodes too."""
    own = {each.key for each in node.metadata_props} | {FUNCTION}
    node.metadata_props.extend(each for each in call.metadata_props if each.key not in own)
    where = [f"in the function {function.name} as called by {call.name}", note_on(call, FUNCTION)]
    node.metadata_props.add(key=FUNCTION, value=", ".join(filter(None, where)))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _version(kind: str, opset: int, domain: str) -> int:
    has = onnx.defs.has(kind, opset, domain)
    return onnx.defs.get_schema(kind, opset, domain).since_version if has else 0
