"""`opconform check`: is this model safe to export?"""

import argparse
import shlex
import time
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from conformance.backends import cache
from conformance.backends.registry import ORT, TORCH
from conformance.backends.user.importing import is_path
from conformance.check.checker import Checker
from conformance.check.records import Model
from conformance.cli.progress import heartbeat
from conformance.core.dtypes import FLOATS, dtype_name
from conformance.core.errors import UsageError, folded, located
from conformance.files.report_folder import check_report_folder, save
from conformance.planning import options
from conformance.planning.options import words
from conformance.planning.settings import Settings, settings_from
from conformance.planning.user_backends import existing
from conformance.search.search import Search
from conformance.suite import interrupts
from conformance.suite.recorder import blank_results
from reports.format.merge import merged
from reports.text import check_text


def main(namespace: argparse.Namespace) -> int:
    settings = _settings(options.given(namespace), namespace.model, **namespace.registries)
    model, started = _model(namespace.model, settings.seed), time.monotonic()
    check_report_folder(Path(settings.out))
    blank, ledger, partial = blank_results(settings), settings.ledger(), False
    steps = ["starting"]

    def line() -> str:
        return f"[{time.monotonic() - started:3.0f} s] {steps[-1]}"

    with settings.pool(ledger, optimise=True) as pool, located(namespace.model), heartbeat(line):
        search = Search(pool, ledger, shrink_seconds=1, replay_options=settings.replay_options)
        checker = Checker(settings, search, steps.append)
        try:
            checker.check(model)
        except KeyboardInterrupt:
            partial = True
    results = merged([blank, *checker.parts])
    notes, seconds = (*settings.notes, *checker.notes), round(time.monotonic() - started, 1)
    run = replace(results.run, seconds=seconds, notes=notes)
    results = replace(results, run=run, partial=partial, check=checker.result(namespace.model))
    with interrupts.ignored():
        saved = save(results, settings.out)
    if settings.use_cache:
        cache.trim()
    print(check_text.verdict(results, saved))
    return 130 if partial else saved.status(results.exit_status)


def _model(text: str, seed: int) -> Model:
    module, _, function = text.rpartition(":")
    if not (module and function.isidentifier()):
        raise UsageError(f"{text!r} must name a file and a function, as in model.py:build")
    if is_path(module):
        existing(module)
    return Model(module, function, seed)


def _settings(given: dict[str, Any], model: str, **registries: Any) -> Settings:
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
    command = settings.command.replace("opconform run", f"opconform check {shlex.quote(model)}", 1)
    return replace(settings, backends=chosen or settings.backends, command=command)
