"""Plants a fault in one node of each quantized or fused type, and sees which nodes a check then names."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import onnx

from benchmarks import planted
from benchmarks.timing import Timing, measured
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.grouping import PRODUCTS
from reports.format.checks import Configuration
from reports.format.grouping import grouped
from reports.text.wording import some

_QUANTIZED_OR_FUSED = re.compile(r"com\.microsoft|Quantize|Dequantize|QLinear|Integer|Simplified")
_OF_REALS = ("0.1% off", "1% off", "10% off")
_OF_CODES = {
    "DynamicQuantizeLinear|.*Integer": "one code off",
    "QuantizeLinear|QLinear.*|QGemm": "zero point",
}
_OF_ATTRIBUTES = {
    ".*LayerNormalization": "epsilon",
    "Attention|MultiHeadAttention": "other direction",
    "GroupQueryAttention": "other rotation",
    "(Bias)?Gelu": "approximated",
}


@dataclass(frozen=True)
class Planting:
    """Each of the `faults` is tried only if the smaller one before it is not seen."""

    node: str
    kind: str
    faults: Sequence[str]


@dataclass(frozen=True)
class Finding:
    """`status` is that of the node's layer. `others` are the nodes that are named, and have no fault."""

    kind: str
    fault: str
    status: str
    others: Sequence[str]

    @property
    def is_seen(self) -> bool:
        return self.status in ("wrong", "note")

    @property
    def is_alone(self) -> bool:
        return self.is_seen and not self.others

    def __str__(self) -> str:
        seen = f"named, as {self.status}" if self.is_seen else f"NOT NAMED ({self.status})"
        others = f"; ALSO NAMED: {some(self.others)}" * bool(self.others)
        return f"{self.kind}, {self.fault}: {seen}{others}"


def configuration(timing: Timing) -> Configuration:
    assert timing.results.check
    return timing.results.check.configurations[0]


def plantings(model: ModelWithInputs) -> Iterator[Planting]:
    """A wrong result in the middle node of each type, and a wrong attribute in the first."""
    for kind, names in grouped((node.op_type, node.name) for node in _targets(model)).items():
        of_codes = [fault for kinds, fault in _OF_CODES.items() if re.fullmatch(kinds, kind)]
        yield Planting(names[len(names) // 2], kind, of_codes or _OF_REALS)
        for kinds, fault in _OF_ATTRIBUTES.items():
            if re.fullmatch(kinds, kind):
                yield Planting(names[0], kind, [fault])


def _targets(model: ModelWithInputs) -> list[onnx.NodeProto]:
    """With the products between QDQ nodes. A model that is neither quantized nor fused has its products."""
    nodes = [node for node, varies in zip(model.graph.nodes, model.varies, strict=True) if varies]
    dequantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    products = [node for node in nodes if node.op_type in PRODUCTS]
    own = [node for node in nodes if _QUANTIZED_OR_FUSED.search(type_of(node))]
    return own + [node for node in products if node.input[0] in dequantized or not own]


def findings(
    arguments: Sequence[str], waiting: Sequence[Planting], usual: Configuration, at_once: bool
) -> Iterator[Finding]:
    """`arguments` are those of the check, which gives the `usual` without a fault. If `at_once`, each
    check has as many faults as it can.
    """
    # onnxruntime has notes of its own, as on the tail of a sigmoid.
    noted = {kind for each in usual.noted_layers for kind in each.kind.split(" + ")}
    while waiting:
        batch = [*{each.node: each for each in waiting}.values()] if at_once else waiting[:1]
        waiting = [each for each in waiting if each not in batch]
        faults = {each.node: each.faults[0] for each in batch}
        backend = f"--backend={planted.__file__}"
        timing = measured([*arguments, backend], OPCONFORM_FAULTS=json.dumps(faults))
        for each in batch:
            yield (found := _finding(each, configuration(timing), faults, noted))
            if not found.is_seen and each.faults[1:]:
                waiting = [Planting(each.node, each.kind, each.faults[1:]), *waiting]


def _finding(
    planting: Planting, found: Configuration, faults: Mapping[str, str], noted: set[str]
) -> Finding:
    status = next((row.status for row in found.rows if planting.node in row.nodes), found.outcome)
    notes = [each for each in found.noted_layers if each.kind not in noted]
    named = (name for each in (*found.wrong_layers, *notes) for name in each.nodes)
    others = [name for name in named if name not in faults]
    return Finding(planting.kind, faults[planting.node], status, others)
