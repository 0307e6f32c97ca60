"""A run's settings, checked and with every name resolved."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from conformance import backends, cache, ops
from conformance.backends.stages import StageError
from conformance.dtypes import dtype_name
from conformance.errors import UsageError, known_name
from conformance.ledger.matching import Ledger
from conformance.opsets import parse_opsets
from conformance.options import DEFAULT_MEMORY, DEFAULT_OUT, PROFILES, words
from conformance.program import Backend
from conformance.reading import MOST_LEDGER_BYTES, read_text
from conformance.selection import select
from conformance.workers.pool import Pool

_NEWEST_WITHOUT_RUNTIME = 23
_FURTHER_SHARE = 6  # A fault of a rank or an attribute value shows on almost any input.


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Plain data that needs no file, so that it can be sent to a pytest worker anywhere.

    `dtypes` and `opsets` are empty unless the user named some.
    """

    ops: tuple[str, ...]
    backends: tuple[Backend, ...]
    missing: dict[str, tuple[str, ...]] = {}
    notes: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    opsets: tuple[int, ...] = ()
    newest_opset: int = _NEWEST_WITHOUT_RUNTIME
    profile: str = "default"
    examples: int = PROFILES["default"]
    further_examples: int = PROFILES["default"] // _FURTHER_SHARE
    seed: int = 0
    shard: tuple[int, int] | None = None
    case_timeout: float = 60.0
    memory_limit: float = DEFAULT_MEMORY
    use_cache: bool = True
    own_ledgers: tuple[tuple[str, str], ...] = ()
    use_ledger: bool = True
    strict_ledger: bool = False
    out: str = DEFAULT_OUT
    command: str = ""

    def ledger(self) -> Ledger:
        return Ledger.load(self.own_ledgers, self.use_ledger)

    @property
    def replay_options(self) -> tuple[str, ...]:
        found = [] if self.use_ledger else ["--no-ledger"]
        found += [f"--ledger={name}" for name, _ in self.own_ledgers]
        found += [f"--case-timeout={self.case_timeout:g}"] * (self.case_timeout != 60)
        found += [f"--memory-limit={self.memory_limit:g}"] * (self.memory_limit != DEFAULT_MEMORY)
        return tuple(found)

    def pool(self, ledger: Ledger, optimise: bool = False) -> Pool:
        return Pool(
            self.case_timeout,
            self.use_cache,
            lambda *failure: bool(ledger.build_gap(*failure)),
            optimise or self.profile == "nightly",
            self.memory_limit,
        )


def settings_from(given: Mapping[str, Any]) -> Settings:
    """From options by flag. Raises `UsageError`."""
    names = [known_name("op", word, ops.NAMES) for word in words(given, "--op")]
    dtypes = tuple(dict.fromkeys(dtype_name(word) for word in words(given, "--dtype")))
    case_timeout = _amount(given, "--case-timeout", 60.0, "seconds")
    selection = select(words(given, "--backend"), list(dict.fromkeys(names)), case_timeout)
    chosen = tuple(selection.backends.values())
    profile = known_name("profile", given.get("--profile", "default"), PROFILES)
    use_cache = "--no-cache" not in given
    newest = newest_opset(chosen, use_cache)
    named_opsets = ",".join(words(given, "--opset"))
    if named_opsets and not any(backend.has_opset for backend in chosen):
        raise UsageError(
            "--opset applies to ONNX backends, and none is selected, such as ort or tvm-graph"
        )
    seed = _whole(given, "--seed", 0, least=0)
    return Settings(
        ops=tuple(
            op for op in dict.fromkeys(names or ops.NAMES) if any(b.offers(op) for b in chosen)
        ),
        backends=chosen,
        missing=selection.missing,
        notes=tuple(selection.notes),
        dtypes=dtypes,
        opsets=parse_opsets(named_opsets, newest) if named_opsets else (),
        newest_opset=newest,
        profile=profile,
        examples=_whole(given, "--examples", PROFILES[profile], least=1),
        further_examples=_whole(given, "--examples", PROFILES[profile] // _FURTHER_SHARE, least=1),
        seed=seed,
        shard=_shard(given["--shard"]) if "--shard" in given else None,
        case_timeout=case_timeout,
        memory_limit=_amount(given, "--memory-limit", DEFAULT_MEMORY, "gigabytes"),
        use_cache=use_cache,
        own_ledgers=tuple(
            (name, read_text(Path(name), MOST_LEDGER_BYTES))
            for name in dict.fromkeys(given.get("--ledger", ()))
        ),
        use_ledger="--no-ledger" not in given,
        strict_ledger="--strict-ledger" in given,
        out=given.get("--out") or DEFAULT_OUT,
        command=_command({**given, "--seed": seed}),
    )


def newest_opset(chosen: Sequence[Backend], use_cache: bool) -> int:
    """The newest opset that onnxruntime loads or, for users' runtimes alone, that ONNX defines."""
    onnx_backends = [backend for backend in chosen if backend.has_opset]
    module = "runtimes" if all(backend.module for backend in onnx_backends) else "ort"
    libraries = ["onnx", "onnxruntime"] if module == "ort" else ["onnx"]
    if not (onnx_backends and all(map(backends.version, libraries))):
        return _NEWEST_WITHOUT_RUNTIME
    key = cache.key("newest opset", libraries=libraries)
    if use_cache and (stored := cache.read(key)):
        return int(stored)
    with Pool() as pool:
        try:
            newest: int = pool.call("ort", module, "newest_opset")
        except StageError as error:
            raise UsageError(
                f"{libraries[-1]} is installed but does not work: {error.message}"
            ) from None
    if use_cache:
        cache.write(key, str(newest).encode())
    return newest


def _whole(given: Mapping[str, Any], flag: str, default: int, least: int) -> int:
    text = str(given.get(flag, default)).strip()
    if not re.fullmatch(r"[0-9]{1,19}", text) or not least <= int(text) < 2**63:
        raise UsageError(f"{flag} takes a whole number from {least} up, not {text!r}")
    return int(text)


def _amount(given: Mapping[str, Any], flag: str, default: float, unit: str) -> float:
    text = given.get(flag, default)
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 < amount <= 1e6:
        raise UsageError(f"{flag} takes {unit}, above 0 and up to a million, not {text!r}")
    return amount


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, such as 1/4, not {text!r}")
    return int(match[1]), int(match[2])


def _command(given: Mapping[str, Any]) -> str:
    found = ["opconform", "run"]
    for flag, value in given.items():
        for item in value if isinstance(value, list) else [value]:
            found += [flag] if item is True else [flag, str(item)]
    return shlex.join(found)
