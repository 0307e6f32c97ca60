"""The options that `opconform` and `pytest` share. Importing this loads nothing heavy."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from conformance.core.errors import UsageError

PROFILES = {"quick": 24, "default": 96, "nightly": 400}  # Cases for each program.
GRAPHS = {"quick": 2, "default": 3, "nightly": 8}  # For each, where other shapes are compiled anew.
DEFAULT_OUT = "conformance-report"
PATH = os.path.expanduser  # A shell leaves the ~ in --out=~/x alone.

_LIST: dict[str, Any] = {"action": "append", "default": []}
_FLAG: dict[str, Any] = {"action": "store_true", "default": False}
OPTIONS: dict[str, dict[str, Any]] = {
    "--op": {
        **_LIST,
        "metavar": "NAME",
        "help": "ops, or your formulas, as in my_ops.py[:name]; repeat it, or use commas",
    },
    "--backend": {
        **_LIST,
        "metavar": "NAME",
        "help": "backends, the families ort, tvm and openvino, or your own module, as in my_kernels.py",
    },
    "--dtype": {**_LIST, "metavar": "NAME", "help": "dtypes, such as float16 or bfloat16"},
    "--opset": {**_LIST, "metavar": "N", "help": "ONNX opsets, such as 13 or 16-18"},
    "--provider": {
        "metavar": "NAME[:KEY=VALUE,...]",
        "help": "onnxruntime's execution provider, with its options (default: CPU)",
    },
    "--device": {"metavar": "NAME", "help": "PyTorch's device, such as cuda:1 (default: cpu)"},
    "--precision": {"metavar": "NAME", "help": "tf32, if products may round their operands so"},
    "--profile": {"metavar": "NAME", "help": "quick, default or nightly"},
    "--examples": {"metavar": "N", "help": "cases for each program"},
    "--seed": {"metavar": "N", "help": "fixes every case (default: 0)"},
    "--shard": {"metavar": "K/N", "help": "run part K of N, counting from 1"},
    "--case-timeout": {"metavar": "SECONDS", "help": "when a case counts as hung (default: 60)"},
    "--memory-limit": {"metavar": "GB", "help": "when allocation counts as runaway (default: 4)"},
    "--no-cache": {**_FLAG, "help": "neither read nor write built programs"},
    "--ledger": {
        **_LIST,
        "metavar": "FILE",
        "type": PATH,
        "help": "your own ledger, added to ours",
    },
    "--no-ledger": {**_FLAG, "help": "report the divergences in our ledger as new"},
    "--strict-ledger": {**_FLAG, "help": "fail when an entry's witness no longer diverges"},
    "--out": {"metavar": "DIR", "type": PATH, "help": f"output folder (default: {DEFAULT_OUT})"},
}


def add_options(add: Callable[..., object], flags: Iterable[str] = OPTIONS) -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`."""
    for flag in flags:
        add(flag, dest=destination(flag), **OPTIONS[flag])


def destination(flag: str) -> str:
    return "opconform_" + flag.removeprefix("--").replace("-", "_")


def given(namespace: object) -> dict[str, Any]:
    """The options that the user set, by flag."""
    values = {flag: getattr(namespace, destination(flag), None) for flag in OPTIONS}
    return {flag: value for flag, value in values.items() if value not in (None, False, [])}


def words(given: Mapping[str, Any], flag: str) -> list[str]:
    lists = [[text] if _names_a_file(text) else text.split(",") for text in given.get(flag, ())]
    found = [word.strip() for each in lists for word in each if word.strip()]
    if flag in given and not found:
        raise UsageError(f"{flag} names nothing")
    return found


def _names_a_file(text: str) -> bool:
    """Then its commas are its own. What follows a colon picks something from the file."""
    file, _, part = text.rpartition(":")
    return os.path.isfile(PATH(text)) or ("," not in part and os.path.isfile(PATH(file)))
