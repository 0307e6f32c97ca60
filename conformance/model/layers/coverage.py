"""What an inspection checked and what it did not: in nodes, in arithmetic, and at the outputs."""

import functools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from conformance.core.dtypes import is_float, rounded
from conformance.core.errors import folded
from conformance.core.values import flattened
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.protos import bodies, every_node, subgraphs, type_of
from conformance.model.graph.dependence import open_passages
from conformance.model.graph.graph import Graph, fixed_shape
from conformance.model.graph.places import Address, Passage, addressed
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.control import ControlVerdict
from conformance.model.layers.distance import distance, numbers
from conformance.model.layers.survey import Survey, SurveyedLayer
from reference.numerics import Array
from reports.format.grouping import grouped
from reports.format.layers import Counts, Coverage

Shapes = Mapping[str, tuple[int, ...]]
NO_NODE = "no node was judged"
_VOID = _EMPTY, _NOT_FINITE, _ZERO = "is empty", "has no finite value", "is all 0"
_LOST = 0.25
_FATES = ("moved", "judged", "unjudged")
_PRODUCT = re.compile("MatMul|Gemm|Conv|Einsum|Attention|LSTM|GRU|RNN")


@dataclass(frozen=True, eq=False)
class UnrunBody:
    """A subgraph that computes and did not run. If it `is_dead`, no input of these shapes runs it."""

    passage: Passage
    attribute: str
    graph: onnx.GraphProto
    is_dead: bool

    @property
    def control(self) -> Address:
        return self.passage.place.address

    @property
    def address(self) -> Address:
        return (*self.control, self.attribute)

    @property
    def can_be_forced(self) -> bool:
        return self.passage.node.op_type == "If" and not self.is_dead

    @property
    def computing(self) -> dict[Address, onnx.NodeProto]:
        nodes = addressed(self.graph.node, self.address)
        return {address: node for address, node in nodes if not exact.only_moves(node)}

    @property
    def why(self) -> str:
        node = self.passage.node
        what = f"the {self.attribute} of {node.name}"
        if self.is_dead:
            return f"no input of these shapes runs {what}"
        tried = ", and it was not shown to be right when made to run" * self.can_be_forced
        return f"these inputs do not run {what}{tried}. Check the model also with inputs that do"


def unrun_bodies(graph: Graph) -> list[UnrunBody]:
    found, is_open = [], functools.cache(lambda: open_passages(graph))
    for runs in grouped((each.place.address, each) for each in graph.unrolling.passages).values():
        first, ran = runs[0], {attribute for each in runs for attribute in each.ran}
        for attribute, body in (pair for pair in bodies(first.node) if pair[0] not in ran):
            # In a loop, the nodes around it decide on which iterations it is asked at all.
            own = first.place.address
            deciding = (
                [own[:end] for end in range(1, len(own) + 1)] if first.place.is_repeated else [own]
            )
            is_dead = not any(each.place.address in deciding for each in is_open())
            found.append(UnrunBody(first, attribute, body, is_dead))
    return [each for each in found if each.computing]


def before_any_run(model: ModelWithInputs) -> Counts:
    return Counts(unjudged=len([*every_node(model.graph.nodes)]))


def why_unjudged(runs: Sequence[SurveyedLayer]) -> str:
    """An iteration whose values show nothing is no gap if another's do. One without an answer is."""
    reasons = [each.verdict for each in runs if each.verdict.why]
    unanswered = (each.why for each in reasons if each.share is None)
    return next(unanswered, reasons[0].why if len(reasons) == len(runs) else "")


@dataclass(frozen=True)
class Account:
    """What became of each of the user's nodes, inside subgraphs too. Those that `passed_elsewhere` did so
    when the model was made to take other branches, and some more may have been judged `on_other_inputs`.
    """

    survey: Survey
    controls: Sequence[ControlVerdict]
    passed_elsewhere: frozenset[Address] = frozenset()
    on_other_inputs: frozenset[Address] = frozenset()

    @cached_property
    def _passed_over(self) -> list[UnrunBody]:
        return unrun_bodies(self.survey.model.graph)

    @cached_property
    def unrun(self) -> list[UnrunBody]:
        return [each for each in self._passed_over if each not in self.forced]

    @cached_property
    def forced(self) -> list[UnrunBody]:
        """Those that were judged all the same."""
        passed = self.passed_elsewhere | self.on_other_inputs
        return [each for each in self._passed_over if each.computing.keys() <= passed]

    @property
    def passed(self) -> set[Address]:
        own = {address for address, fate in self._fates.items() if fate != "unjudged"}
        return own | self.passed_elsewhere

    def counts(self) -> Counts:
        """A node that neither ran by itself nor was passed over counts as the one around it does."""
        fates = dict(self._fates)
        for body in self._passed_over:
            fate, computing = "judged" if body in self.forced else "unjudged", body.computing
            for address, _ in addressed(body.graph.node, body.address):
                fates[address] = fate if address in computing else "moved"
        for address, _ in addressed(self.survey.model.graph.unrolling.source):
            fates[address] = fates.get(address) or fates[address[:-2]]
        return Counts(**Counter(fates.values()))

    def coverage(self, trusted: Collection[str]) -> Coverage:
        """`trusted` are the types of node that the user takes on trust, with or without their domains."""
        model, graph, words = self.survey.model, self.survey.model.graph, set(map(folded, trusted))
        passed_over = [each for each in self.unrun if not each.is_dead]
        left = {address for address, fate in self._fates.items() if fate == "unjudged"}
        left |= {each.control for each in passed_over}
        untrusted, on_trust = dict[str, tuple[str, ...]](), dict[str, tuple[str, ...]]()
        for node in (
            node for address, node in addressed(graph.unrolling.source) if address in left
        ):
            names = on_trust if words & {folded(type_of(node)), folded(node.op_type)} else untrusted
            names[type_of(node)] = (*names.get(type_of(node), ()), node.name)
        shapes = _shapes(graph.proto.graph, model.types, self.survey.shapes)
        work = {at: operations(n, shapes) for at, n in enumerate(graph.nodes) if model.computes[at]}
        forced, left_out = (
            sum(_inside(each.graph, shapes) for each in some) for some in (self.forced, passed_over)
        )
        judged = forced + sum(work[at] for at in work.keys() - self._unjudged)
        total = forced + left_out + sum(work.values())
        dead = sum(len(each.computing) for each in self.unrun if each.is_dead)
        return Coverage(total, judged, untrusted, on_trust, dead=dead)

    def doubt(self, control: Address) -> str:
        """Why the control node there is not judged, if it is not."""
        own = (each.why for each in self.controls if each.why and each.covers(control))
        return "" if control in self.on_other_inputs else next(own, "")

    def is_judged_elsewhere(self, at: int) -> bool:
        place = self.survey.model.graph.place(at)
        return not place.is_link and place.address in self.on_other_inputs

    @cached_property
    def _fates(self) -> dict[Address, str]:
        """Of the nodes that ran. One that ran several times has its worst."""
        model, unrolling = self.survey.model, self.survey.model.graph.unrolling
        runs = [
            (
                place.address,
                "unjudged" if at in self._unjudged else "judged" if model.computes[at] else "moved",
            )
            for at, place in enumerate(unrolling.places)
            if not place.is_link
        ]
        for address in {each.place.address for each in unrolling.passages}:
            runs.append((address, "unjudged" if self.doubt(address) else "judged"))
        return {address: max(fates, key=_FATES.index) for address, fates in grouped(runs).items()}

    @cached_property
    def _unjudged(self) -> set[int]:
        """A node that only moves data shares its layer's fate if nothing there computes."""
        survey, computes = self.survey, self.survey.model.computes
        doubted = {
            each for runs in survey.by_node(survey.layers) if why_unjudged(runs) for each in runs
        }
        found = set(range(len(computes)))
        for each in survey.layers:
            nodes = each.layer.nodes
            left = {at for at in nodes if computes[at]} or {each.layer.last}
            found -= set(nodes) - left if each in doubted else set(nodes)
        return {at for at in found if not self.is_judged_elsewhere(at)}


def _shapes(
    body: onnx.GraphProto, types: Mapping[str, onnx.ValueInfoProto], seen: Shapes
) -> dict[str, tuple[int, ...]]:
    """Where neither the run nor ONNX tells, a tensor is taken to be shaped as its node's first input."""
    found = {name: shape for name in types if (shape := fixed_shape(types[name])) is not None}
    found |= {tensor.name: tuple(tensor.dims) for tensor in body.initializer} | dict(seen)
    for node in body.node:
        first = found.get(node.input[0], ()) if node.input else ()
        found |= {name: first for name in node.output if name not in found}
    return found


def operations(node: onnx.NodeProto, shapes: Shapes) -> int:
    """A product counts its multiplications, and any other node its elements. Products are told by their
    names, so that those of quantized and fused nodes count too.
    """
    if inner := [*subgraphs(node)]:
        return sum(_inside(body, shapes) for body in inner)
    first, *others = [shapes.get(name, ()) for name in node.input if name] or [()]
    result = max((math.prod(shapes.get(name, ())) for name in node.output), default=0)
    matrices, kind = [each for each in others if len(each) > 1], node.op_type
    if not (matrices and first and _PRODUCT.search(kind)):
        return max(result, math.prod(first))
    if "Conv" in kind:
        return (math.prod(first) if "Transpose" in kind else result) * math.prod(matrices[0][1:])
    if "Gemm" in kind or kind.endswith("NBits"):
        return result * first[-1]
    return math.prod(first[:-1]) * sum(math.prod(each[-2:]) for each in matrices)


def _inside(body: onnx.GraphProto, outer: Shapes) -> int:
    types = {each.name: each for each in (*body.input, *body.value_info, *body.output)}
    shapes = _shapes(body, types, outer)
    return sum(operations(node, shapes) for node in body.node if not exact.only_moves(node))


def empty_outputs(survey: Survey, is_wrong: bool) -> Iterator[str]:
    """A phrase for each output that is no evidence, or that rounding has lost. What a wrong layer costs is
    no rounding, nor is what a node loses by the accuracy level that the file gives it.
    """
    model, graph = survey.model, survey.model.graph
    names = [n for n in graph.outputs if n in survey.watched and not model.is_constant(n)]
    outputs = {name: numbers(survey.outputs[name]) for name in names}
    reals = {name: each for name, each in outputs.items() if is_float(each.dtype)}
    is_dead = len(reals) == len(outputs) and not any(each.any() for each in reals.values())
    levels = (a.i for node in graph.nodes for a in node.attribute if a.name == "accuracy_level")
    only_rounds = not is_wrong and max(levels, default=0) <= 1
    for name, each in outputs.items():
        if not each.size:
            yield f"the output {name} {_EMPTY}"
        elif name not in reals:
            continue
        elif not np.isfinite(each).any():
            yield f"the output {name} {_NOT_FINITE}"
        elif (is_dead or model.is_generated) and not each.any():
            yield f"the output {name} {_ZERO}"
        elif only_rounds and _is_lost(flattened(survey.outputs[name]), survey.exact[name]):
            yield f"rounding or overflow has cost the output {name} all of its digits"


def is_void(gap: str) -> bool:
    """Whether it only says that these inputs showed nothing."""
    return gap == NO_NODE or gap.endswith(_VOID)


def _is_lost(actual: Array, true: Array) -> bool:
    """Each layer may be right, and the graph still too much for its dtype."""
    return distance(actual, rounded(flattened(true), actual.dtype.name)) > _LOST
