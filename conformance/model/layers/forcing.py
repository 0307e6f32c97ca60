"""Makes a model run the branches that its inputs pass over, so that their nodes are judged too."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import onnx

from conformance.frontends.onnx.protos import defined_in
from conformance.model.graph.graph import Graph, declared
from conformance.model.graph.names import Names
from conformance.model.graph.places import Address, addressed
from conformance.model.graph.with_inputs import ModelWithInputs

_CONDITIONS = {"then_branch": True, "else_branch": False}


def conditions_for(branches: Iterable[Address]) -> dict[Address, bool]:
    """For each If on the way to as many of these branches as one run can take."""
    found = dict[Address, bool]()
    for branch in branches:
        own = {
            branch[:at]: _CONDITIONS[str(each)]
            for at, each in enumerate(branch)
            if each in _CONDITIONS
        }
        if all(found.get(address, holds) == holds for address, holds in own.items()):
            found |= own
    return found


def with_conditions(model: ModelWithInputs, conditions: Mapping[Address, bool]) -> ModelWithInputs:
    """They become further inputs, so every node keeps its address."""
    proto, inputs = onnx.ModelProto(), dict(model.inputs)
    proto.CopyFrom(model.graph.proto)
    names = Names(defined_in(proto.graph))
    for address, node in addressed(proto.graph.node):
        if address in conditions:
            node.input[0] = name = names.fresh(f"{node.name}:condition")
            inputs[name] = np.array(conditions[address])
            proto.graph.input.append(declared(name, inputs[name]))
    return replace(model, graph=Graph(proto, model.graph.outside), inputs=inputs)
