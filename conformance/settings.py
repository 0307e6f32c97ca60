"""A run's settings, checked and with every name resolved."""

import math
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from conformance import backends, cache, ops
from conformance.backends.stages import StageError
from conformance.dtypes import dtype_name
from conformance.errors import UsageError, known_name
from conformance.ledger.matching import Ledger
from conformance.opsets import parse_opsets
from conformance.options import DEFAULT_OUT, PROFILES
from conformance.program import Backend
from conformance.reading import read_text
from conformance.workers.pool import Pool

_MOST_LEDGER_BYTES = 8 << 20
_NEWEST_WITHOUT_RUNTIME = 23


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Plain data that needs no file, so that it can be sent to a pytest worker anywhere.

    `dtypes` and `opsets` are empty unless the user named some.
    """

    ops: tuple[str, ...]
    backends: tuple[Backend, ...]
    missing: dict[str, tuple[str, ...]] = {}
    dtypes: tuple[str, ...] = ()
    opsets: tuple[int, ...] = ()
    newest_opset: int = _NEWEST_WITHOUT_RUNTIME
    profile: str = "default"
    examples: int = PROFILES["default"]
    seed: int = 0
    shard: tuple[int, int] | None = None
    case_timeout: float = 60.0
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
        return (
            *found,
            *([] if self.case_timeout == 60 else [f"--case-timeout={self.case_timeout:g}"]),
        )

    def pool(self, ledger: Ledger, optimise: bool = False) -> Pool:
        return Pool(
            self.case_timeout,
            self.use_cache,
            lambda *failure: bool(ledger.build_gap(*failure)),
            optimise or self.profile == "nightly",
        )


def settings_from(given: Mapping[str, Any]) -> Settings:
    """From options by flag. Raises `UsageError`."""
    names = [known_name("op", word, ops.NAMES) for word in words(given, "--op")]
    dtypes = tuple(dict.fromkeys(dtype_name(word) for word in words(given, "--dtype")))
    chosen, missing = _backends(words(given, "--backend"))
    profile = known_name("profile", given.get("--profile", "default"), PROFILES)
    use_cache = "--no-cache" not in given
    newest = (
        newest_opset(use_cache) if any(b.has_opset for b in chosen) else _NEWEST_WITHOUT_RUNTIME
    )
    named_opsets = ",".join(words(given, "--opset"))
    if named_opsets and not any(backend.has_opset for backend in chosen):
        raise UsageError(
            "--opset applies to ONNX backends, and none is selected, such as ort or tvm-graph"
        )
    seed = _whole(given, "--seed", 0, least=0)
    return Settings(
        ops=tuple(dict.fromkeys(names)) or ops.NAMES,
        backends=chosen,
        missing=missing,
        dtypes=dtypes,
        opsets=parse_opsets(named_opsets, newest) if named_opsets else (),
        newest_opset=newest,
        profile=profile,
        examples=_whole(given, "--examples", PROFILES[profile], least=1),
        seed=seed,
        shard=_shard(given["--shard"]) if "--shard" in given else None,
        case_timeout=_seconds(given.get("--case-timeout", "60")),
        use_cache=use_cache,
        own_ledgers=tuple(
            (name, read_text(Path(name), _MOST_LEDGER_BYTES))
            for name in dict.fromkeys(given.get("--ledger", ()))
        ),
        use_ledger="--no-ledger" not in given,
        strict_ledger="--strict-ledger" in given,
        out=given.get("--out") or DEFAULT_OUT,
        command=_command({**given, "--seed": seed}),
    )


def words(given: Mapping[str, Any], flag: str) -> list[str]:
    found = [
        word.strip() for text in given.get(flag, ()) for word in text.split(",") if word.strip()
    ]
    if flag in given and not found:
        raise UsageError(f"{flag} names nothing")
    return found


def newest_opset(use_cache: bool) -> int:
    """The newest opset that the installed onnxruntime loads."""
    if not (backends.version("onnxruntime") and backends.version("onnx")):
        return _NEWEST_WITHOUT_RUNTIME
    key = cache.key("newest opset", libraries=["onnx", "onnxruntime"])
    if use_cache and (stored := cache.read(key)):
        return int(stored)
    with Pool() as pool:
        try:
            newest: int = pool.call("ort", "ort", "newest_opset")
        except StageError as error:
            raise UsageError(
                f"onnxruntime is installed but does not work: {error.message}"
            ) from None
    if use_cache:
        cache.write(key, str(newest).encode())
    return newest


def _backends(named: list[str]) -> tuple[tuple[Backend, ...], dict[str, tuple[str, ...]]]:
    """The backends to check, and those left out for want of a library."""
    chosen: dict[str, Backend] = {}
    missing: dict[str, tuple[str, ...]] = {}
    for word in named or [""]:
        name = word and known_name("backend", word, [*backends.BACKENDS, *backends.FAMILIES])
        members = backends.FAMILIES.get(name, [name]) if name else list(backends.BACKENDS)
        lacks = {m: tuple(backends.missing_libraries(backends.BACKENDS[m])) for m in members}
        if name and all(lacks.values()):
            fewest = min(lacks.values(), key=len)
            raise UsageError(
                f"the backend {name} is not installed. Install it with: pip install {' '.join(fewest)}"
            )
        chosen |= {m: backends.BACKENDS[m] for m in members if not lacks[m]}
        missing |= {m: lacks[m] for m in members if lacks[m]}
    if not chosen:
        raise UsageError(
            f"no backend is installed, so nothing can be checked ({', '.join(missing)}). Install some "
            "with: pip install torch torchvision onnx onnxscript onnxruntime apache-tvm"
        )
    return tuple(chosen.values()), missing


def _whole(given: Mapping[str, Any], flag: str, default: int, least: int) -> int:
    text = str(given.get(flag, default)).strip()
    if not re.fullmatch(r"[0-9]{1,19}", text) or not least <= int(text) < 2**63:
        raise UsageError(f"{flag} takes a whole number from {least} up, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise UsageError(f"--case-timeout takes seconds, above 0 and up to a million, not {text!r}")
    return seconds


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
