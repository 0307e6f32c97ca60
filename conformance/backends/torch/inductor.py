"""A PyTorch form under `torch.compile`. What eager would compute in its place is never returned."""

import contextlib
import functools
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from typing import Any

from conformance.backends import cache

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Or each worker starts a pool of its own.
if not cache.enabled():
    _scratch = tempfile.TemporaryDirectory(prefix="opconform-")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = _scratch.name

import torch
import torch._dynamo

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, describe, stage
from conformance.backends.torch import eager
from conformance.core.errors import BrokenLibrary
from conformance.core.outcome import Declined
from reference.numerics import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    check_compiler(blueprint.setup.device)
    if hasattr(torch._dynamo.config, "trace_autograd_ops"):
        torch._dynamo.config.trace_autograd_ops = True  # Some gradients call `torch.autograd.grad`.
    torch.compiler.reset()  # PyTorch's own limits count all programs, since they share their code.
    with contextlib.suppress(RuntimeError):  # The tracer would take a form's refusal for an error.
        eager.load(blueprint, None)(_example(blueprint))
    function = compiled(blueprint.form(), not blueprint.is_static, blueprint.graphs)
    run = eager.runner(function, blueprint.setup)
    # The first call picks the loops from its sizes, so that of a replay must be that of the run.
    with stage("compile"):
        try:
            run(_example(blueprint))
        except RuntimeError as error:
            # What the compiled code raises says nothing of other inputs.
            if isinstance(error, torch._dynamo.exc.TorchDynamoException):
                raise
    return run


def _example(blueprint: Blueprint) -> dict[str, Array]:
    return {name: array.copy() for name, array in blueprint.example.items()}


def compiled(form: Callable[..., Any], dynamic: bool, graphs: int) -> Callable[..., Any]:
    """Declines an input that needs more than so many graphs. Empty inputs seldom need a kernel,
    and have as many graphs again.
    """

    def unless_eager(**tensors: torch.Tensor) -> Any:
        return form(**tensors) if torch.compiler.is_compiling() else None

    function = torch.compile(unless_eager, backend="inductor", fullgraph=True, dynamic=dynamic)
    made: Counter[bool] = Counter()

    def call(**tensors: torch.Tensor) -> Any:
        with torch.compiler.set_stance("eager_on_recompile"):
            result = function(**tensors)
        is_empty = not all(tensor.numel() for tensor in tensors.values())
        if result is None and made[is_empty] < graphs:
            made[is_empty] += 1
            with torch._dynamo.config.patch(recompile_limit=2 * graphs):
                result = function(**tensors)
        if result is None:
            raise Declined(f"this shape or layout needs another graph, past the limit of {graphs}")
        return result

    return call


@functools.cache
def check_compiler(device: str) -> None:
    try:
        if torch._dynamo.config.disable:
            raise Declined
        compiled(lambda input: input + 1, False, 1)(input=torch.ones(2, device=device))
    except Declined:
        raise BrokenLibrary(
            "torch.compile is switched off, so inductor cannot be checked. "
            "Unset TORCH_COMPILE_DISABLE and TORCHDYNAMO_DISABLE."
        ) from None
    except Exception as error:
        raise BrokenLibrary(
            "inductor cannot compile even x + 1 here. It needs Python's headers and a C++ compiler, "
            f"such as g++, which CXX may name. {describe(error).partition(' Set TORCH')[0][:300]}"
        ) from None
