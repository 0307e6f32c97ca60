"""`opconform check`: is this model right, and is it still its original?"""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from conformance.backends import cache
from conformance.backends.registry import GRAPH, ONNX, ORT, TORCH
from conformance.cli.progress import heartbeat
from conformance.core.allocator import tune_allocator
from conformance.core.dtypes import FLOATS, dtype_name
from conformance.core.errors import UsageError, folded
from conformance.files.report_folder import check_report_folder, save
from conformance.files.writing import check_junit_file, write_junit_file
from conformance.planning.check_request import CheckRequest
from conformance.planning.options import Options, words
from conformance.planning.settings import BUILT_IN, Registries, Settings, settings_from
from conformance.suite import interrupts
from conformance.suite.recorder import blank_results
from conformance.workers import reserve
from reports.format.merge import merged
from reports.format.results import Results
from reports.text import check_text
from reports.text.junit import junit_file
from reports.text.saved import SavedReport

_NO_REPORT = "For a report, with repros and a draft ledger for any wrong layers, give out=."


@reserve.keeping()
def main(options: Options, known: Registries = BUILT_IN, **asked: Any) -> int:
    started, steps = time.monotonic(), list[str]()

    def tell(step: str) -> None:
        steps.append(step)
        if len(steps) == 1:  # Not before, so that a wrong call gets its one message.
            tune_allocator()
            shown.enter_context(
                heartbeat(lambda: f"[{time.monotonic() - started:3.0f} s] {steps[-1]}")
            )

    with contextlib.ExitStack() as shown:
        results, saved = checked(CheckRequest(**asked), options, tell, known=known)
    print(check_text.verdict(results, saved))
    return 130 if results.partial else saved.status(results.exit_status)


def checked(
    request: CheckRequest,
    options: Options,
    tell: Callable[[str], None],
    saves: bool = True,
    known: Registries = BUILT_IN,
) -> tuple[Results, SavedReport]:
    """It writes a report if it `saves`."""
    request.validate()
    for word in words(options.dtype, "--dtype"):
        dtype_name(word, FLOATS)
    settings = (_file_settings if request.is_onnx else _settings)(options, known)
    settings = replace(
        settings, command=settings.command.replace("opconform run", request.command, 1)
    )
    if saves:
        check_report_folder(Path(settings.out))
    if request.junitxml is not None:
        check_junit_file(request.junitxml)
    if ONNX.version is None:
        raise UsageError("check needs onnx. Install it with: pip install onnx onnxruntime")
    from conformance.model import command

    started = time.monotonic()
    found, files = command.checked(request, settings, tell)
    results = merged([blank := blank_results(settings), found])
    run = replace(blank.run, seconds=round(time.monotonic() - started, 1), notes=found.run.notes)
    results = replace(results, run=run, partial=found.partial, check=found.check)
    saved = SavedReport(settings.out, why_not=_NO_REPORT)
    with interrupts.ignored():
        saved = save(results, settings.out, layers=files) if saves else saved
        if request.junitxml is not None:
            saved = write_junit_file(request.junitxml, junit_file(results, saved), saved)
    if settings.use_cache:
        cache.trim()
    return results, saved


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
    if not settings.backends:
        raise UsageError(f"{settings.graph_backends[0].name} is a pass, and runs no model")
    chosen = tuple(
        backend
        for backend in settings.backends
        if backend.takes_models or {folded(backend.name), folded(backend.selector)} & named
    )
    return replace(settings, backends=chosen or settings.backends)
