"""`opconform check`: is this model safe to export?"""

import argparse
import os
import shlex
import time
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
from conformance.planning import options
from conformance.planning.options import words
from conformance.planning.settings import Settings, settings_from
from conformance.planning.user_backends import existing
from conformance.suite import interrupts
from conformance.suite.recorder import blank_results
from reports.format.merge import merged
from reports.text import check_text


def main(namespace: argparse.Namespace) -> int:
    given, is_onnx = options.given(namespace), _is_onnx(namespace.model)
    if not is_onnx and (namespace.inputs or namespace.shape):
        raise UsageError(
            "--inputs and --shape are for an ONNX file. FUNC() returns its own example"
        )
    settings = (_file_settings if is_onnx else _settings)(given, **namespace.registries)
    settings = replace(settings, command=_command(namespace, settings))
    check_report_folder(Path(settings.out))
    if ONNX.version is None:
        raise UsageError("check needs onnx. Install it with: pip install onnx onnxruntime")
    from conformance.model import command

    tune_allocator()
    if is_onnx:
        file = options.PATH(namespace.model)
        subject: Any = command.model_with_inputs(file, namespace.inputs, namespace.shape, settings)
    else:
        subject = _model(namespace.model, settings.seed)
    trusted = [word for kinds in namespace.accept_unjudged for word in kinds.split(",")]
    started, steps = time.monotonic(), ["starting"]
    with heartbeat(lambda: f"[{time.monotonic() - started:3.0f} s] {steps[-1]}"):
        found, files = command.checked(namespace.model, subject, settings, trusted, steps.append)
    results = merged([blank := blank_results(settings), found])
    run = replace(blank.run, seconds=round(time.monotonic() - started, 1), notes=found.run.notes)
    results = replace(results, run=run, partial=found.partial, check=found.check)
    with interrupts.ignored():
        saved = save(results, settings.out, layers=files)
    if settings.use_cache:
        cache.trim()
    print(check_text.verdict(results, saved))
    return 130 if results.partial else saved.status(results.exit_status)


def _is_onnx(text: str) -> bool:
    is_file = os.path.isfile(options.PATH(text)) and not text.endswith(".py")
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


def _command(namespace: argparse.Namespace, settings: Settings) -> str:
    own = ["--inputs", namespace.inputs] if namespace.inputs else []
    own += [word for shape in namespace.shape for word in ("--shape", shape)]
    own += [word for kinds in namespace.accept_unjudged for word in ("--accept-unjudged", kinds)]
    start = shlex.join(["opconform", "check", namespace.model, *own])
    return settings.command.replace("opconform run", start, 1)


def _file_settings(given: dict[str, Any], **registries: Any) -> Settings:
    """A backend stands for its runtime, whichever source it names."""
    for word in words(given, "--dtype"):
        dtype_name(word, FLOATS)
    if "--opset" in given:
        raise UsageError("--opset is for a PyTorch model. An ONNX file has its own")
    settings = settings_from({"--backend": [ORT.name], **given}, **registries)
    if others := [
        each.name for each in settings.backends if not each.has_opset and each.name in _named(given)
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


def _named(given: dict[str, Any]) -> set[str]:
    return {word.strip().lower() for word in words(given, "--backend")}


def _settings(given: dict[str, Any], **registries: Any) -> Settings:
    for word in words(given, "--dtype"):
        dtype_name(word, FLOATS)
    if TORCH[0].version is None:
        raise UsageError("check needs PyTorch. Install it with: pip install torch torchvision")
    default = [backend.name for backend in ORT.backends if backend.takes_models]
    settings = settings_from({"--backend": default, **given}, **registries)
    # A family, or a runtime module, stands for those of its routes that take a whole model.
    named = {folded(word) for word in words(given, "--backend")}
    chosen = tuple(
        backend
        for backend in settings.backends
        if backend.takes_models or {folded(backend.name), folded(backend.selector)} & named
    )
    return replace(settings, backends=chosen or settings.backends)
