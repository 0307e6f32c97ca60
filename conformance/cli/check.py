"""`opconform check`: is this model safe to export?"""

import contextlib
import math
import os
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from conformance.backends import cache
from conformance.backends.registry import GRAPH, ONNX, ORT, TORCH
from conformance.backends.user.importing import is_path
from conformance.cli.progress import heartbeat
from conformance.core.allocator import tune_allocator
from conformance.core.dtypes import FLOATS, dtype_name
from conformance.core.errors import UsageError, folded
from conformance.files.report_folder import check_report_folder, save
from conformance.model.recording.records import TorchModel
from conformance.planning.options import PATH, Options, words
from conformance.planning.settings import BUILT_IN, Registries, Settings, settings_from
from conformance.planning.user_backends import existing
from conformance.suite import interrupts
from conformance.suite.recorder import blank_results
from reports.format.merge import merged
from reports.text import check_text


def main(
    options: Options,
    model: str,
    inputs: Sequence[str],
    against: str | None,
    budget: str | None,
    shape: Sequence[str],
    accept_unjudged: Sequence[str],
    known: Registries = BUILT_IN,
) -> int:
    is_onnx = _is_onnx(model)
    if not is_onnx and (inputs or shape):
        raise UsageError(
            "--inputs and --shape are for an ONNX file. FUNC() returns its own example"
        )
    if against is not None and not is_onnx:
        raise UsageError("--against compares two ONNX files. Export the model first")
    if budget is not None and against is None:
        raise UsageError("--budget is for a comparison. Name the original with --against")
    allowed = None if budget is None else _budget(budget)
    for word in words(options.dtype, "--dtype"):
        dtype_name(word, FLOATS)
    settings = (_file_settings if is_onnx else _settings)(options, known)
    start = _command(model, inputs, shape, accept_unjudged, against, budget)
    settings = replace(settings, command=settings.command.replace("opconform run", start, 1))
    check_report_folder(Path(settings.out))
    if ONNX.version is None:
        raise UsageError("check needs onnx. Install it with: pip install onnx onnxruntime")
    from conformance.model import command

    tune_allocator()
    if is_onnx:
        file = PATH(model)
        subject: Any = command.subject_of(file, inputs, shape, settings, against, allowed)
    else:
        subject = _model(model, settings.seed)
    trusted = [word for kinds in accept_unjudged for word in kinds.split(",")]
    started, steps = time.monotonic(), ["starting"]
    with heartbeat(lambda: f"[{time.monotonic() - started:3.0f} s] {steps[-1]}"):
        found, files = command.checked(model, subject, settings, trusted, steps.append)
    results = merged([blank := blank_results(settings), found])
    run = replace(blank.run, seconds=round(time.monotonic() - started, 1), notes=found.run.notes)
    results = replace(results, run=run, partial=found.partial, check=found.check)
    with interrupts.ignored():
        saved = save(results, settings.out, layers=files)
    if settings.use_cache:
        cache.trim()
    print(check_text.verdict(results, saved))
    return 130 if results.partial else saved.status(results.exit_status)


def _budget(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UsageError(f"--budget takes a relative error above 0, such as 0.05, not {text!r}")


def _is_onnx(text: str) -> bool:
    is_file = os.path.isfile(PATH(text)) and not text.endswith(".py")
    return is_file or text.lower().endswith(".onnx")


def _model(text: str, seed: int) -> TorchModel:
    module, _, function = text.rpartition(":")
    if not (module and function.isidentifier()):
        raise UsageError(
            f"{text!r} must name a file and a function, as in model.py:build, or an .onnx file"
        )
    if is_path(module):
        existing(module)
    return TorchModel(module, function, seed)


def _command(
    model: str,
    inputs: Sequence[str],
    shapes: Sequence[str],
    trusted: Sequence[str],
    against: str | None,
    budget: str | None,
) -> str:
    own = ["--against", against] if against else []
    own += ["--budget", budget] if budget else []
    own += [word for each in inputs for word in ("--inputs", each)]
    own += [word for shape in shapes for word in ("--shape", shape)]
    own += [word for kinds in trusted for word in ("--accept-unjudged", kinds)]
    return shlex.join(["opconform", "check", model, *own])


def _file_settings(options: Options, known: Registries) -> Settings:
    """A backend stands for its runtime, whichever source it names."""
    if options.opset:
        raise UsageError("--opset is for a PyTorch model. An ONNX file has its own")
    settings = settings_from(options.over(Options(backend=[ORT.name])), known)
    named = {word.lower() for word in words(options.backend, "--backend")}
    if others := [
        each.name for each in settings.backends if not each.has_opset and each.name in named
    ]:
        raise UsageError(
            f"{others[0]} does not run ONNX models. Choose ort, tvm, openvino or a runtime module"
        )
    runtimes = dict.fromkeys(each.runtime for each in settings.backends if each.has_opset)
    chosen = tuple(
        each for runtime in runtimes for each in runtime.backends if each.source == GRAPH
    )
    if not chosen:
        raise UsageError(
            "no such backend runs ONNX models. A runtime module has a load_onnx function"
        )
    return replace(settings, backends=chosen, missing={})


def _settings(options: Options, known: Registries) -> Settings:
    if TORCH[0].version is None:
        raise UsageError("check needs PyTorch. Install it with: pip install torch torchvision")
    default = [backend.name for backend in ORT.backends if backend.takes_models]
    settings = settings_from(options.over(Options(backend=default)), known)
    # A family, or a runtime module, stands for those of its routes that take a whole model.
    named = {folded(word) for word in words(options.backend, "--backend")}
    chosen = tuple(
        backend
        for backend in settings.backends
        if backend.takes_models or {folded(backend.name), folded(backend.selector)} & named
    )
    return replace(settings, backends=chosen or settings.backends)
