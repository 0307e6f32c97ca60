"""The options that `opconform` and `pytest` share. Importing this loads nothing heavy."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any

from conformance.core.errors import UsageError

DEFAULT_OUT = "conformance-report"
PATH = os.path.expanduser  # A shell leaves the ~ in --out=~/x alone.
PREFIX = "opconform_"  # In a parser's namespace, which pytest shares among its plugins.

Repeated = Sequence[str]
Single = str | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the user typed them; `settings_from` checks them. Each field is a flag, and its annotation
    holds the flag's placeholder and help.
    """

    op: Annotated[
        Repeated, "NAME", "ops, or your formulas, as in my_ops.py[:name]; repeat it, or use commas"
    ] = ()
    backend: Annotated[
        Repeated,
        "NAME",
        "backends, the families ort, tvm and openvino, or your own module, as in my_kernels.py",
    ] = ()
    dtype: Annotated[Repeated, "NAME", "dtypes, such as float16 or bfloat16"] = ()
    opset: Annotated[Repeated, "N", "ONNX opsets, such as 13 or 16-18"] = ()
    provider: Annotated[
        Single,
        "NAME[:KEY=VALUE,...]",
        "onnxruntime's execution provider, with its options (default: CPU)",
    ] = None
    device: Annotated[Single, "NAME", "PyTorch's device, such as cuda:1 (default: cpu)"] = None
    precision: Annotated[Single, "NAMES", "what the kernels declare, such as tf32 or split-k"] = (
        None
    )
    profile: Annotated[Single, "NAME", "quick, sample, default or nightly"] = None
    examples: Annotated[Single, "N", "cases for each program"] = None
    graphs: Annotated[Single, "N", "check N generated graphs, and no ops"] = None
    accept_unjudged: Annotated[
        Repeated, "TYPE", "types of node that a pass may write, and that you take on trust"
    ] = ()
    seed: Annotated[Single, "N", "fixes every case (default: 0)"] = None
    shard: Annotated[Single, "K/N", "run part K of N, counting from 1"] = None
    case_timeout: Annotated[Single, "SECONDS", "when a case counts as hung (default: 60)"] = None
    memory_limit: Annotated[Single, "GB", "when allocation counts as runaway (default: 4)"] = None
    no_cache: Annotated[bool, "", "neither read nor write built programs"] = False
    ledger: Annotated[Repeated, "FILE", "your own ledger, added to ours"] = ()
    no_ledger: Annotated[bool, "", "report the divergences in our ledger as new"] = False
    strict_ledger: Annotated[bool, "", "fail when an entry's witness no longer diverges"] = False
    out: Annotated[Single, "DIR", f"output folder (default: {DEFAULT_OUT})"] = None

    @staticmethod
    def of(namespace: object) -> "Options":
        """From what a parser with `add_options` found."""
        found = {
            each.name: getattr(namespace, PREFIX + each.name, None) for each in fields(Options)
        }
        return Options(**{name: value for name, value in found.items() if value is not None})

    @staticmethod
    def stored(pairs: Iterable[tuple[str, str]]) -> "Options":
        """From single flags that a results file holds, each with its value, if it takes one."""
        found: dict[str, Any] = {_FIELDS[flag].name: value or True for flag, value in pairs}
        return Options(**found)

    @property
    def selects(self) -> bool:
        """Whether they ask about some part of the suite."""
        return any((self.op, self.backend, self.dtype, self.opset, self.shard, self.graphs))

    def over(self, defaults: "Options") -> "Options":
        """These, and the defaults for those that are not given."""
        return replace(defaults, **{_FIELDS[flag].name: value for flag, value in self._given()})

    def command_line(self) -> Iterator[str]:
        for flag, value in self._given():
            for item in value if isinstance(value, list | tuple) else [value]:
                yield from [flag] if item is True else [flag, str(item)]

    def _given(self) -> Iterator[tuple[str, Any]]:
        for flag, each in _FIELDS.items():
            if (value := getattr(self, each.name)) != each.default:
                yield flag, value


_FIELDS = {"--" + each.name.replace("_", "-"): each for each in fields(Options)}


def add_options(add: Callable[..., object], flags: Iterable[str] = _FIELDS) -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`."""
    for flag in flags:
        field = _FIELDS[flag]
        metavar, text = field.type.__metadata__  # type: ignore[union-attr]
        how: dict[str, Any] = {"action": "store_true"}
        if metavar:
            how = {"action": "append" if field.default == () else "store", "metavar": metavar}
            how["type"] = PATH if metavar in ("FILE", "DIR") else str
        add(flag, dest=PREFIX + field.name, default=None, help=text, **how)


def words(texts: Repeated, flag: str) -> list[str]:
    lists = [[text] if _names_a_file(text) else text.split(",") for text in texts]
    found = [word.strip() for each in lists for word in each if word.strip()]
    if texts and not found:
        raise UsageError(f"{flag} names nothing")
    return found


def _names_a_file(text: str) -> bool:
    """Then its commas are its own. What follows a colon picks something from the file."""
    file, _, part = text.rpartition(":")
    return os.path.isfile(PATH(text)) or ("," not in part and os.path.isfile(PATH(file)))
