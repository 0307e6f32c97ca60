"""Does the graph mean what PyTorch meant? Both are evaluated in float64, where rounding hides nothing."""

import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from conformance.check.marks import is_among, mark_of
from conformance.check.records import Eager, Passage, Place
from conformance.graphs import plain
from conformance.layers.deployed import compared
from conformance.layers.effects import Effects
from conformance.layers.grouping import Fed
from conformance.layers.origins import Origin, origin_of
from conformance.ops import CATALOGUE
from reference.bounds import FORMATS
from reports.format.checks import Configuration, Site
from reports.format.layers import Comparison, Deviation

_ATTRIBUTE = 32 * FORMATS["float32"].u


def meaning(
    found: Configuration, eager: Eager, kept: Sequence[bool], effects: Effects
) -> Comparison:
    """`kept` marks the graph's outputs that eager has too."""
    names = list(itertools.compress(effects.survey.fed.graph.outputs, kept))
    theirs = list((eager.exact or eager.outputs).values())
    if len(names) != len(theirs):
        return Comparison("unknown", why="they have other outputs")
    verdict = compared(
        dict(zip(names, theirs, strict=True)), effects.exact, effects, 1 if eager.exact else 2
    )
    doubts = [
        m.detail
        for m in found.measurements
        if m.scale == 1 and m.verdict == "inconclusive" and m.error
    ]
    if verdict.verdict == "differs" and doubts:
        return replace(verdict, verdict="unknown", why="a tie or a random draw may explain that")
    if (
        verdict.verdict == "differs"
        and found.dtype == "float64"
        and (verdict.distance or 0) <= _ATTRIBUTE
    ):
        return replace(verdict, verdict="unknown", why="ONNX holds an attribute in float32")
    return verdict


@dataclass(frozen=True)
class Places:
    """Sets an export's nodes beside the model's modules. A wrapper adds a `prefix` to their paths."""

    fed: Fed
    sites: Sequence[Site]
    prefix: str = ""

    def placed(self, found: Deviation) -> Deviation:
        """The TorchScript exporter notes no line, so that comes from the calls of the node's module."""
        module = found.module.removeprefix(self.prefix) if found.module + "." != self.prefix else ""
        found, kinds = replace(found, module=module), set(found.kind.split(" + "))
        own = [
            site
            for site in self.sites
            if module in (site.module, *(f"{site.module}_{n}" for n in range(1, 9)))
        ]
        own.sort(key=lambda site: kinds.isdisjoint(_kinds(site.op)))
        is_sure = own and (len(own) == 1 or not kinds.isdisjoint(_kinds(own[0].op)))
        if found.file or not is_sure:
            return found
        return replace(found, module=own[0].module, file=own[0].file, line=own[0].line)

    def deviation(self, place: Place, op: str, detail: str, at_fault: str) -> Deviation:
        """Of the nodes that a call of `op` was exported to, or without an op, a module."""
        nodes = [self.fed.graph.nodes[at] for at in self._nodes(place, op)]
        kind = " + ".join(dict.fromkeys(node.op_type for node in nodes)) or op or "a module"
        names = tuple(node.name for node in nodes)
        return Deviation(
            names, kind, "meaning", detail, at_fault, place.module, place.file, place.line
        )

    def lies_among(self, site: Site, names: Collection[str]) -> bool:
        """Whether the call was exported to nodes of these names, and to no others."""
        own = self._nodes(Place(site.module, site.file, site.line), site.op)
        return bool(own) and all(self.fed.graph.nodes[at].name in names for at in own)

    def names_in(self, site: Site) -> set[str]:
        """Of the nodes that come from the call's module, or from one that is not known."""
        module = (self.prefix + site.module).removesuffix(".")
        pairs = zip(self.fed.graph.nodes, self._origins, strict=True)
        return {node.name for node, each in pairs if each.module is None or each.lies_in(module)}

    @functools.cached_property
    def _origins(self) -> list[Origin]:
        return [origin_of(node) for node in self.fed.graph.nodes]

    def _nodes(self, place: Place, op: str) -> list[int]:
        """Each test narrows them, unless it would leave none."""
        fed, origins = self.fed, self._origins
        module = (self.prefix + place.module).removesuffix(".")
        own = [
            at
            for at, each in enumerate(origins)
            if each.lies_in(module) or (not module and each.module is None)
        ]
        for test in (
            lambda at: fed.varies[at],
            lambda at: bool(op) and origins[at].line == place.line,
            lambda at: fed.graph.nodes[at].op_type in _kinds(op),
            lambda at: fed.computes[at],
        ):
            own = list(filter(test, own)) or own
        return own

    def parting(self, passages: Sequence[Passage], dtype: str) -> Place | None:
        """The innermost module whose input the exact graph has, and whose output it has not. One that
        was folded into the next, as a convolution into its batch norm, does not count.
        """
        known, share = np.reshape([m for m in self._marks() if m], (-1, 4)), 2 * FORMATS[dtype].u
        share = max(share, 2 * FORMATS["float32"].u)
        folded = {each.taken for each in passages if is_among(each.given, known, share)}
        for each in passages:
            if (
                each.given not in folded
                and not is_among(each.given, known, share)
                and is_among(each.taken, known, share)
            ):
                return each.place
        return None

    def _marks(self) -> Iterator[tuple[float, ...]]:
        yield from map(mark_of, self.fed.inputs.values())
        for _, outputs in plain.walk(self.fed.graph, self.fed.inputs):
            yield from map(mark_of, outputs.values())


def _kinds(op: str) -> set[str]:
    """The nodes that an op is exported to, where it has its own."""
    own = set(CATALOGUE.ops[op].nodes) if op else set()
    return own | {op.capitalize()} | ({"MatMul", "Gemm"} if op in ("linear", "matmul") else set())
