"""From `--provider`, `--device` and `--precision` to backends that run so."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.backends.registry import ORT
from conformance.backends.stages import StageError
from conformance.core.dtypes import declarations
from conformance.core.errors import UsageError, folded
from conformance.planning.options import Options
from conformance.workers.pool import Pool
from reports.format.setup import CPU, ON_CPU, Setup

_SUFFIX = "ExecutionProvider"
_DEVICES = "conformance.backends.torch.devices:present"
_PLACES = {"--provider": "onnxruntime, as in --backend ort", "--device": "torch or inductor"}


def placed(backends: Sequence[Backend], options: Options) -> list[Backend]:
    """Each gets the precision, and the provider or the device if it takes one."""
    for flag, text in (("--provider", options.provider), ("--device", options.device)):
        if text is not None and all(backend.runtime.placed_by != flag for backend in backends):
            raise UsageError(f"{flag} applies to {_PLACES[flag]}, and no such backend is selected")
    setups = {"": ON_CPU}
    if options.precision is not None:
        setups[""] = Setup(precision=declarations(options.precision))
    if options.provider is not None:
        setups["--provider"] = _with_provider(setups[""], options.provider)
    if options.device is not None:
        setups["--device"] = _with_device(setups[""], options.device)
    return [changed(b, setup=setups.get(b.runtime.placed_by, setups[""])) for b in backends]


def changed(backend: Backend, **fields: Any) -> Backend:
    return dataclasses.replace(backend, runtime=dataclasses.replace(backend.runtime, **fields))


def _with_provider(setup: Setup, text: str) -> Setup:
    name, _, rest = text.partition(":")
    pairs = [pair.partition("=") for pair in rest.split(",") if pair.strip()]
    if not all(key.strip() and sign for key, sign, _ in pairs):
        raise UsageError(f"--provider takes NAME or NAME:key=value,key=value, not {text!r}")
    options = tuple(sorted({key.strip(): value.strip() for key, _, value in pairs}.items()))
    with Pool() as pool:
        present = pool.call(ORT.worker_name, f"{ORT.code}:providers")
        provider = _among("provider", name, present, _SUFFIX)
        setup = replace(setup, provider=provider, options=options)
        try:
            pool.call(ORT.worker_name, f"{ORT.code}:try_provider", setup)
        except StageError as error:
            raise UsageError(f"{provider} does not start: {error.message}") from None
    return setup


def _with_device(setup: Setup, text: str) -> Setup:
    if folded(text) in (CPU, f"{CPU}:0"):  # Asking PyTorch takes seconds.
        return setup
    with Pool() as pool:
        return replace(setup, device=_among("device", text, pool.call("torch", _DEVICES)))


def _among(kind: str, word: str, present: Sequence[str], suffix: str = "") -> str:
    for name in present:
        if folded(word) in (folded(name), folded(name.removesuffix(suffix))):
            return name
    raise UsageError(f"there is no {kind} {word!r} here. Present: {', '.join(present)}.")
