"""Finds the nodes of an export that come from a call or a module of the PyTorch model."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from msgspec.structs import replace

from conformance.model.exports.call_meaning import CallMeaning
from conformance.model.exports.evaluating import evaluated
from conformance.model.graph.origins import NodeOrigin, origin_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.running import Runner
from conformance.model.recording.fingerprints import Fingerprint, fingerprint_of, is_among
from conformance.model.recording.records import CodePlace
from conformance.model.recording.steps import RecordedRun, Step, first_lacking
from conformance.ops import CATALOGUE
from reference.numerics import FORMATS, Array
from reports.format.checks import Site
from reports.format.layers import Deviation

# The calls that become these nodes, which no op of the catalogue names.
_MOVERS = {
    "Reshape": ("reshape", "view", "flatten", "unflatten"),
    "Gather": ("__getitem__", "select", "index_select", "embedding"),
    "Concat": ("cat", "stack"),
    "Split": ("split", "chunk", "unbind"),
}


@dataclass(frozen=True)
class NodeLocator:
    """Sets an export's nodes beside the model's modules. A wrapper adds a `prefix` to their paths."""

    runner: Runner
    sites: Sequence[Site]
    dtype: str
    prefix: str = ""

    @property
    def model(self) -> ModelWithInputs:
        return self.runner.model

    @property
    def _share(self) -> float:
        """By which two fingerprints of one tensor may differ."""
        return 2 * max(FORMATS[self.dtype].u, FORMATS["float32"].u)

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

    def of_site(self, site: Site, detail: str, at_fault: str) -> Deviation:
        place = CodePlace(site.module, site.file, site.line)
        return self.deviation(place, self._nodes(site), site.op, detail, at_fault)

    def of_call(self, step: Step, alone: CallMeaning, at_fault: str) -> Deviation:
        """Of the nodes that do here what those of the call's own export do. Where an earlier fault has
        changed their values, only a node that has no like in its module or line is known by its type.
        """
        nodes, origins = self.model.graph.nodes, self._origins
        near = [
            at
            for at in self._of_module(step.place.module)
            if self.model.varies[at] and origins[at].line in (0, step.place.line)
        ]
        found: set[int] = set()
        for kind, fingerprint in alone.nodes:
            alike = [at for at in near if nodes[at].op_type == kind]
            same = [at for at in alike if self._gives_only(at, _rows([fingerprint]))]
            found.update(same or (alike if len(alike) == 1 else ()))
        name = step.name.partition(".")[0]
        detail = f"{name}, exported by itself, does not mean what PyTorch meant: {alone.detail}"
        at_fault += ", or the runtime" * (not alone.is_exact)
        return self.deviation(step.place, sorted(found), name, detail, at_fault)

    def nodes_at(self, step: Step) -> list[int]:
        """The node that a call was exported to, if no other of its module or line has that type."""
        alike = [
            at
            for at in self._of_module(step.place.module)
            if self.model.varies[at]
            and self._origins[at].line in (0, step.place.line)
            and self.model.graph.nodes[at].op_type in (_kinds(step.op) if step.op else ())
        ]
        return alike if len(alike) == 1 else []

    def of_node(
        self, node: onnx.NodeProto, steps: Sequence[Step], detail: str, at_fault: str
    ) -> Deviation:
        """Without a line of its own, it has that of its module's calls of its kind, if those share one."""
        origin = origin_of(node)
        module = f"{origin.module or ''}.".removeprefix(self.prefix).removesuffix(".")
        names = _MOVERS.get(node.op_type, (node.op_type.lower(),))
        own = {step.place for step in steps if step.place.module == module and step.name in names}
        place = own.pop() if len(own) == 1 else CodePlace(module, "", 0)
        file, line = (origin.file, origin.line) if origin.file else (place.file, place.line)
        return Deviation(
            (node.name,), node.op_type, "meaning", detail, at_fault, module, file, line
        )

    def has(self, fingerprint: Fingerprint) -> bool:
        """Whether the exact graph has such a tensor."""
        return is_among(fingerprint, self._known, self._share)

    def deviation(
        self, place: CodePlace, own: Sequence[int], name: str, detail: str, at_fault: str
    ) -> Deviation:
        nodes = [self.model.graph.nodes[at] for at in own]
        kind = " + ".join(dict.fromkeys(node.op_type for node in nodes)) or name
        names = tuple(node.name for node in nodes)
        return Deviation(
            names, kind, "meaning", detail, at_fault, place.module, place.file, place.line
        )

    def lies_among(self, site: Site, names: Collection[str]) -> bool:
        """Whether the call was exported to nodes of these names, and to no others."""
        own = self._nodes(site)
        return bool(own) and all(self.model.graph.nodes[at].name in names for at in own)

    def names_in(self, site: Site) -> set[str]:
        """Of the nodes that come from the call's module, or from one that is not known."""
        module = (self.prefix + site.module).removesuffix(".")
        pairs = zip(self.model.graph.nodes, self._origins, strict=True)
        return {node.name for node, each in pairs if each.module is None or each.lies_in(module)}

    @functools.cached_property
    def _origins(self) -> list[NodeOrigin]:
        return [origin_of(node) for node in self.model.graph.nodes]

    def _of_module(self, module: str) -> list[int]:
        module = (self.prefix + module).removesuffix(".")
        return [
            at
            for at, each in enumerate(self._origins)
            if each.lies_in(module) or (not module and each.module is None)
        ]

    def _nodes(self, site: Site) -> list[int]:
        """Those of its module. Each test narrows them, unless it would leave none."""
        model, found = self.model, self._of_module(site.module)
        tests: tuple[Callable[[int], bool], ...] = (
            lambda at: model.varies[at],
            lambda at: self._origins[at].line == site.line,
            lambda at: model.graph.nodes[at].op_type in _kinds(site.op),
            lambda at: model.computes[at],
        )
        for test in tests:
            found = list(filter(test, found)) or found
        return found

    def diverging_module(self, run: RecordedRun, at_fault: str) -> list[Deviation]:
        """The innermost module whose input the exact graph has, and whose output it has not. One that
        was folded into the next, as a convolution into its batch norm, does not count. Nor does one of
        PyTorch's own that is a single call, since a call is blamed only for its own export.
        """
        calls = Counter(step.place.module for step in run.steps)
        folded = {each.taken for each in run.modules if self.has(each.given)}
        for each in run.modules:
            module = each.place.module
            if not each.place.file and calls[module] == 1:
                continue
            if each.given not in folded and not self.has(each.given) and self.has(each.taken):
                detail = "the graph has this module's input, but not the output that PyTorch gives"
                detail += _hint(first_lacking(run, self.has), module)
                nodes = self._uncleared(module, run)
                return [self.deviation(each.place, nodes, "a module", detail, at_fault)]
        return []

    def _uncleared(self, module: str, run: RecordedRun) -> tuple[int, ...]:
        """A node that computes a result of PyTorch's is cleared. No fingerprint clears one that moves."""
        model, theirs = self.model, _rows(each for step in run.steps for each in step.given)
        return tuple(
            at
            for at in self._of_module(module)
            if model.varies[at]
            and any(map(model.is_real, model.graph.nodes[at].output))
            and not (model.computes[at] and self._gives_only(at, theirs))
        )

    def _gives_only(self, at: int, fingerprints: Array) -> bool:
        own = self._fingerprints[at]
        return bool(own) and all(is_among(each, fingerprints, self._share) for each in own)

    @functools.cached_property
    def _fingerprints(self) -> list[list[Fingerprint]]:
        """Of each node's outputs in the exact graph."""
        return [
            [*map(fingerprint_of, outputs.values())] for _, outputs, _ in evaluated(self.runner)
        ]

    @functools.cached_property
    def _known(self) -> Array:
        """With the weights, since an exporter folds what it can compute from those alone."""
        graph = self.model.graph
        given = itertools.chain(self.model.inputs.values(), map(graph.weight, graph.weights))
        return _rows(itertools.chain(map(fingerprint_of, given), *self._fingerprints))


def _rows(fingerprints: Iterable[Fingerprint]) -> Array:
    return np.reshape([each for each in fingerprints if each], (-1, 4))


def _hint(first: Sequence[Step], module: str) -> str:
    for step in first:
        if step.place.file and (not module or f"{step.place.module}.".startswith(f"{module}.")):
            call = f"{step.name} at {step.place.file}:{step.place.line}"
            return f". The first result that it lacks is that of {call}"
    return ""


def _kinds(op: str) -> set[str]:
    """The nodes that an op is exported to, where it has its own."""
    own = set(CATALOGUE.ops[op].nodes)
    return own | {op.capitalize()} | ({"MatMul", "Gemm"} if op in ("linear", "matmul") else set())
