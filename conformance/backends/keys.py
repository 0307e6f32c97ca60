"""Cache keys. Each holds everything that can change what is stored under it."""

from conformance.backends import cache
from conformance.backends.program import Blueprint
from conformance.backends.records import Backend, ProgramSource


def model_key(blueprint: Blueprint, source: ProgramSource) -> str:
    """For the ONNX model, which every runtime shares."""
    example = [(array.shape, array.tobytes()) for array in blueprint.example.values()]
    # A form may be a library's own function, for whose source the version stands.
    theirs = blueprint.home.partition(".")[0] in {each.module for each in source.libraries}
    modules = filter(None, [source.exporter, "" if theirs else blueprint.home])
    return cache.key(source.name, blueprint, example, libraries=source.libraries, modules=modules)


def program_key(blueprint: Blueprint, backend: Backend) -> str:
    """For what a runtime makes of the model or the form."""
    runtime, model = backend.runtime, model_key(blueprint, backend.source)
    return cache.key(model, runtime.setup, libraries=runtime.libraries, modules=[runtime.code])
