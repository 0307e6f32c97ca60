"""Cache keys. Each holds everything that can change what is stored under it."""

from pathlib import Path

from conformance import cache, forms
from conformance.backends import NEEDS
from conformance.backends.stages import stage
from conformance.program import Program

# For each source and runtime: the forms it reads, and its modules in this package.
_CODE: dict[str | None, tuple[str | None, tuple[str, ...]]] = {
    "dynamo": ("pytorch", ("exporters", "backward", "eager", "shortcuts")),
    "torchscript": ("pytorch", ("exporters", "backward", "eager")),
    "graph": ("graph", ("graph",)),
    "eager": ("pytorch", ("eager",)),
    "exported": (
        "pytorch",
        ("exported", "exporters", "backward", "eager", "shortcuts", "relax", "compiled"),
    ),
    "ort": (None, ("ort",)),
    "relax": (None, ("relax", "compiled")),
    "te": ("te", ("te", "compiled")),
}
_COMPANIONS = {"onnxscript": "onnx_ir", "tvm": "tvm_ffi"}


def model_key(program: Program) -> str:
    """For the ONNX model, which every runtime shares."""
    return _key(program, program.target.backend.source)


def program_key(program: Program, what: str = "gap") -> str:
    """For what a runtime makes of the model."""
    backend = program.target.backend
    return _key(program, backend.runtime, what, backend.source and model_key(program))


def _key(program: Program, part: str | None, *more: object) -> str:
    framework, modules = _CODE.get(part, (None, ()))
    files = [Path(__file__).with_name(f"{name}.py") for name in (*modules, "stages")]
    if framework:
        with stage("form"):
            files += forms.source_files(framework, program.variant.op)
    libraries = [*NEEDS.get(part, ())]
    libraries += [_COMPANIONS[name] for name in libraries if name in _COMPANIONS]
    parts = (part, program.variant, program.target.opset, *more)
    return cache.key(*parts, libraries=libraries, files=files)
