"""`torch.export`, imported into Relax. PyTorch is only imported if the cache has no library."""

from typing import Any

from conformance.backends import keys, relax
from conformance.backends.compiled import TARGET, compiled, stored
from conformance.backends.stages import Runner, stage
from conformance.inputs.build import example_case
from conformance.program import Program, Variant


def load(program: Program, model: None) -> Runner:
    key = keys.program_key(program, f"library for {TARGET}")
    library = stored(key)
    if library is None:
        library = compiled(_imported(program.variant), key)
    return relax.runner(library, [tensor.name for tensor in program.variant.inputs])


def _imported(variant: Variant) -> Any:
    from tvm.relax.frontend.torch import from_exported_program

    from conformance.backends.exporters import exported_program

    exported = exported_program(variant, example_case(variant))
    with stage("load"):
        return from_exported_program(exported)
