"""`torch.export`, imported into Relax. PyTorch is only imported if the cache has no library."""

from typing import Any

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, stage
from conformance.backends.tvm import relax
from conformance.backends.tvm.compiled import library_of


def load(blueprint: Blueprint, model: None) -> Runner:
    library = library_of(blueprint, lambda: _imported(blueprint))
    return relax.runner(library, [tensor.name for tensor in blueprint.inputs])


def _imported(blueprint: Blueprint) -> Any:
    import torch
    from tvm.relax.frontend.torch import from_exported_program

    from conformance.backends.torch import table_reuse, tracing

    with stage("export"):
        if blueprint.shortcuts:
            table_reuse.reuse_composite_ops()
        # A named `Dim` would be refused wherever tracing assumes a size above 1.
        shapes = tracing.dynamic_shapes(blueprint, lambda axis: torch.export.Dim.DYNAMIC)
        exported = torch.export.export(*tracing.traceable(blueprint), dynamic_shapes=shapes)
    return from_exported_program(exported)
