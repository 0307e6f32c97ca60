"""The ledger's file format."""

import fnmatch
import functools
import inspect
import tomllib
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace
from packaging.version import InvalidVersion, Version

from conformance.backends.environment import LIBRARY_NAMES
from conformance.backends.records import Backend, Target
from conformance.core.case import Case
from conformance.core.dtypes import declarations, dtype_name
from conformance.core.errors import UsageError, folded, known_name, located, nearest
from conformance.core.graph_case import GraphCase
from conformance.core.op import Op
from conformance.core.opsets import parse_opsets
from conformance.files.cases import case_from
from conformance.files.graphs import graph_from, nodes_from
from conformance.files.reading import check_format, converted, lowered, parse_toml
from conformance.judging.judge import SYMPTOMS
from conformance.ledger.conditions import documented, registry
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.patterns import ANY_TENSOR, Match
from conformance.ops import CATALOGUE, Catalogue
from reports.format.acceptance import LayerEntry
from reports.format.graphs import GRAPH_OP
from reports.format.setup import CPU, CPU_PROVIDER, Setup

SEEN = Path(__file__).parent / "seen.toml"
# In the order in which a program meets them. Of two entries that explain a result, the first does.
COMPONENTS = (
    "pytorch torchvision inductor dynamo torchscript exporters onnx onnxscript onnxslim onnxsim "
    "onnxruntime tvm openvino"
)
NODE_INPUTS = (
    "input",
    "second",
    "third",
    "fourth",
)  # What conditions call the first inputs of a node.
Stage = Literal["export", "load", "compile", "run"]
Call = dict[str, Any]  # A predicate's or a model's name, and its parameters.


class Pattern(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Nodes of a graph at which a record's cause shows. What is None is as in the record.

    An error must contain one of the `messages`. The graph must be right without the `rewrite`.
    """

    nodes: tuple[str, ...]
    when: tuple[Call, ...] = ()
    messages: tuple[Annotated[str, Meta(min_length=1)], ...] = ()
    rewrite: str = ""
    backends: tuple[str, ...] | None = None
    opsets: str | int | None = None
    symptoms: tuple[str, ...] | None = None


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Where an entry applies. Empty `dtypes` or `opsets` mean all."""

    id: str
    ops: tuple[str, ...]
    backends: tuple[str, ...]
    dtypes: tuple[str, ...] = ()
    opsets: str | int = ""
    providers: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    any_device: bool = False  # The cause is in PyTorch's formula, and not in one device's kernel.
    precision: str = ""
    when: tuple[Call, ...] = ()
    component: str
    versions: dict[str, tuple[str, ...]] = {}
    fixed_in: dict[str, str] = {}
    absent_until: dict[str, str] = {}
    processor: dict[str, bool] = {}
    cause: str
    upstream: str = ""
    stage: Stage | tuple[Stage, ...] = "run"
    in_graphs: tuple[Pattern, ...] = ()

    @property
    def is_of_graphs(self) -> bool:
        return self.ops == (GRAPH_OP,)

    @property
    def ids(self) -> tuple[str, ...]:
        """Its own, and then its aliases."""
        return (self.id,)

    @property
    def stages(self) -> tuple[str, ...]:
        return (self.stage,) if isinstance(self.stage, str) else self.stage

    def fixed_by(self, installed: Mapping[str, str]) -> list[str]:
        """The releases in `fixed_in` that are installed, or have been passed."""
        return [
            f"{name} {fixed}"
            for name, fixed in self.fixed_in.items()
            if (found := _version(installed.get(name, ""))) and found >= Version(fixed)
        ]

    def is_yet_to_come(self, installed: Mapping[str, str]) -> bool:
        """Whether no library in `absent_until` is past its version."""
        return bool(self.absent_until) and all(
            (found := _version(installed.get(name, ""))) and Version(found.public) <= Version(last)
            for name, last in self.absent_until.items()
        )

    def fits_processor(self, flags: Collection[str]) -> bool:
        return all((flag in flags) == wanted for flag, wanted in self.processor.items())

    def applies(self, installed: Mapping[str, str]) -> bool:
        return not (self.fixed_by(installed) or self.is_yet_to_come(installed))

    def covers(self, op: str, dtype: str, target: Target) -> bool:
        return (
            op in self.ops
            and (not self.dtypes or dtype in self.dtypes)
            and any(self._names(target.backend, pattern) for pattern in self.backends)
            and (not self.opsets or target.opset in parse_opsets(str(self.opsets)))
        )

    def is_seen_on(self, setup: Setup) -> bool:
        return self._is_at(setup) and self.precision == setup.precision

    def _names(self, backend: Backend, pattern: str) -> bool:
        """A fault of every runtime is the model's, and a gap has its message: they hold anywhere."""
        setup, is_placed = backend.runtime.setup, self.providers or self.devices
        anywhere = not is_placed and (pattern.startswith("*") or isinstance(self, Gap))
        here = replace(setup, device=CPU) if self.any_device and not self.devices else setup
        return (
            fnmatch.fnmatchcase(backend.name.lower(), pattern.lower())
            and (anywhere or self._is_at(here))
            and self.precision in ("", setup.precision, *setup.precision.split(","))
        )

    def _is_at(self, setup: Setup) -> bool:
        provider = setup.flags.get("--provider", CPU_PROVIDER)
        return _among(provider, self.providers or [CPU_PROVIDER]) and _among(
            setup.device, self.devices or [CPU]
        )


def _among(place: str, patterns: Sequence[str]) -> bool:
    """What follows the colon, a provider's options or a device's number, may be left out."""
    name = place.partition(":")[0]
    spellings = (place, name, name.removesuffix("ExecutionProvider"))
    return any(fnmatch.fnmatchcase(s.lower(), p.lower()) for s in spellings for p in patterns)


class Witness(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    backend: str
    case: dict[str, Any]
    opset: int | None = None


class Cure(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The workaround, as changes to the witness after which it passes."""

    backend: str | None = None
    opset: int | None = None
    unoptimised: bool = False
    case: dict[str, Any] = {}
    snippet: str = ""


class Place(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where else an entry's cause shows. What is None is as in the entry, but conditions are its own.

    A place with an `alias`, such as the id of an entry that was merged into this one, has its own
    witness and cure.
    """

    ops: tuple[str, ...]
    backends: tuple[str, ...] | None = None
    dtypes: tuple[str, ...] | None = None
    opsets: str | int | None = None
    symptoms: tuple[str, ...] | None = None
    stage: Stage | tuple[Stage, ...] | None = None
    when: tuple[Call, ...] = ()
    behaves_as: tuple[Call, ...] = ()
    alias: str = ""
    witness: Witness | None = None
    cure: Cure | None = None


class Entry(Record, frozen=True, kw_only=True):
    """A known divergence."""

    title: str
    kind: str
    symptoms: tuple[str, ...]
    behaves_as: tuple[Call, ...] = ()
    in_formulas: tuple[Call, ...] = ()
    in_nodes: tuple[Place, ...] = ()
    combines_with: tuple[str, ...] | None = None  # None is every entry before it.
    by_chance: bool = False
    workaround: str
    witness: Witness
    cure: Cure | None = None
    also: tuple[Place, ...] = ()
    alias: str = ""

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id, *(place.alias for place in self.also if place.alias))

    @property
    def name(self) -> str:
        """That of its witness."""
        return self.alias or self.id

    @property
    def every_op(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(op for each in self.places for op in each.ops))

    @property
    def places(self) -> list["Entry"]:
        """Itself, and then itself as it is at each further place."""
        return [self, *map(self.at, self.also)]

    @property
    def witnessed(self) -> list["Entry"]:
        """The places that have a witness of their own."""
        return [self, *(self.at(place) for place in self.also if place.alias)]

    def at(self, place: Place) -> "Entry":
        changes = {k: v for k, v in asdict(place).items() if v is not None}
        changes["cure"] = place.cure if place.alias else self.cure
        return replace(self, **changes, also=(), in_formulas=(), in_nodes=())

    def for_graphs(self, pattern: Pattern) -> "Entry":
        """The dtypes of an op's entry are those of the op, so only a pattern's conditions count."""
        scope = {name: getattr(pattern, name) for name in ("backends", "opsets", "symptoms")}
        changes = {name: value for name, value in scope.items() if value is not None}
        return replace(self, **changes, ops=(GRAPH_OP,), dtypes=self.dtypes * self.is_of_graphs)

    def witness_graph(self) -> GraphCase:
        return graph_from(self.witness.case)

    def for_formula(self, op: str) -> "Entry":
        """As a fault of one step of a user's op. The step has a dtype and inputs of its own."""
        if not self.in_formulas:
            return self
        changes = {"ops": (op,), "dtypes": (), "when": (), "behaves_as": self.in_formulas}
        return replace(self, **changes)

    def witness_case(self, catalogue: Catalogue = CATALOGUE) -> Case:
        return case_from(self.witness.case, catalogue)

    @property
    def cured_case(self) -> Case:
        changes, table = self.cure.case if self.cure else {}, self.witness.case
        merged = {name: table.get(name, {}) | changes.get(name, {}) for name in ("inputs", "attrs")}
        return case_from(table | changes | merged)


class Gap(Record, frozen=True, kw_only=True):
    """A program that a backend cannot run. Its error must contain one of `messages`.

    `always` says that every program in its scope fails, so that trying one for each cell is enough.
    """

    stage: Stage | tuple[Stage, ...]
    messages: Annotated[tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=1)]
    always: bool = False


R = typing.TypeVar("R", Entry, Gap)


class LedgerFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int = 1
    component: str = ""
    divergence: tuple[Entry, ...] = ()
    gap: tuple[Gap, ...] = ()
    layer: tuple[LayerEntry, ...] = ()
    snippets: dict[str, str] = {}


def parse_ledger(name: str, text: str, catalogue: Catalogue = CATALOGUE) -> LedgerFile:
    with located(name):
        file = _parsed(text, catalogue)
        for entry in (place for each in file.divergence for place in each.witnessed):
            with located(f"entry {entry.name!r}: witness"):
                entry.witness_graph() if entry.is_of_graphs else entry.witness_case(catalogue)
        return file


@functools.cache
def our_ledger(catalogue: Catalogue = CATALOGUE) -> LedgerFile:
    """For all versions and processors. Its witnesses are left to the tests, since that takes a second."""
    seen = converted(tomllib.loads(SEEN.read_text("utf-8")), dict[str, dict[str, tuple[str, ...]]])
    entries, gaps = [], []
    for path in (
        p for name in COMPONENTS.split() for p in sorted(SEEN.parent.glob(f"{name}/*.toml"))
    ):
        with located(path):
            file = _parsed(path.read_text("utf-8"), catalogue)
        entries += [
            replace(e, versions=seen.get(e.id, {}), combines_with=e.combines_with or ())
            for e in file.divergence
        ]
        gaps += [replace(gap, versions=seen.get(gap.id, {})) for gap in file.gap]
    return LedgerFile(divergence=tuple(entries), gap=tuple(gaps))


def _parsed(text: str, catalogue: Catalogue) -> LedgerFile:
    table = parse_toml(text)
    check_format(table)
    file = converted(_with_component(_lowered(table)), LedgerFile)
    entries = (_with_places(entry, catalogue) for entry in file.divergence)
    return LedgerFile(
        divergence=tuple(_with_snippet(entry, file.snippets) for entry in entries),
        gap=tuple(_checked(gap, catalogue) for gap in file.gap),
        layer=file.layer,
    )


def parts(call: Call, takes: type) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The function that a call names, and its parameters."""
    name = call.get("is", call.get("not"))
    return registry(takes)[str(name)], {k: v for k, v in call.items() if k not in ("is", "not")}


def _lowered(value: Any) -> Any:
    """Field names in lower case. Cases and snippets have rules of their own."""
    if isinstance(value, list):
        return [_lowered(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {k: v if k in ("case", "snippets") else _lowered(v) for k, v in lowered(value).items()}


def _with_component(table: dict[str, Any]) -> dict[str, Any]:
    """Gives the file's component to each record that names none."""
    for key in ("divergence", "gap") if "component" in table else ():
        for record in table[key] if isinstance(table.get(key), list) else ():
            if isinstance(record, dict):
                record.setdefault("component", table["component"])
    return table


def _checked(record: R, catalogue: Catalogue | None) -> R:
    """Without a catalogue, its ops are types of nodes."""
    with located(f"entry {record.id!r}"):
        if record.opsets:
            parse_opsets(str(record.opsets))
        if record.is_of_graphs:
            _check_for_graphs(record)
        names = catalogue.ops if catalogue and record.ops == ("*",) else record.ops
        takes_ops = catalogue and not record.is_of_graphs
        ops = [catalogue.named(name) for name in names] if catalogue and takes_ops else None
        changes: dict[str, Any] = {
            "in_graphs": tuple(map(_checked_pattern, record.in_graphs)),
            "ops": record.ops if ops is None else tuple(op.name for op in ops),
            "dtypes": tuple(map(dtype_name, record.dtypes)),
            "precision": record.precision and declarations(record.precision),
            "fixed_in": _checked_releases("fixed_in", record.fixed_in),
            "absent_until": _checked_releases("absent_until", record.absent_until),
            "when": tuple(_checked_call(call, Observed, ops) for call in record.when),
        }
        if isinstance(record, Entry):
            changes["kind"] = known_name("kind", record.kind, ("bug", "accuracy", "convention"))
            changes["symptoms"] = tuple(known_name("symptom", s, SYMPTOMS) for s in record.symptoms)
            for field in ("behaves_as", "in_formulas"):
                calls = getattr(record, field)
                changes[field] = tuple(_checked_call(call, Model, ops) for call in calls)
        return replace(record, **changes)


def _check_for_graphs(record: Record) -> None:
    if isinstance(record, Entry) and not record.in_graphs:
        raise UsageError("an entry for graphs needs a pattern, in in_graphs")
    for field in ("when", "behaves_as", "also", "in_formulas", "in_nodes"):
        if getattr(record, field, None):
            raise UsageError(f"an entry for graphs has no {field}: its patterns say where it holds")


def _checked_pattern(pattern: Pattern) -> Pattern:
    with located("in_graphs"):
        nodes = nodes_from(pattern.nodes)
        names = {name for node in nodes for name in (*node.inputs, *node.outputs)}
        calls = tuple(_checked_call(call, Match, None) for call in pattern.when)
        for name in (call[key] for call in calls for key in ("tensor", "other") if key in call):
            if name not in (tensors := sorted(names - {"", ANY_TENSOR})):
                raise UsageError(f"its nodes have no tensor {name!r}. {nearest(name, tensors)}")
        if pattern.opsets:
            parse_opsets(str(pattern.opsets))
        symptoms = pattern.symptoms and tuple(
            known_name("symptom", each, SYMPTOMS) for each in pattern.symptoms
        )
        return replace(pattern, when=calls, symptoms=symptoms)


def _with_places(entry: Entry, catalogue: Catalogue) -> Entry:
    def checked(place: Place, catalogue: Catalogue | None) -> Place:
        if bool(place.alias) != bool(place.witness) or (place.cure and not place.alias):
            raise UsageError(
                f"entry {entry.id!r}: a place has both an alias and a witness, or neither"
            )
        if place.cure and place.cure.snippet:
            raise UsageError(f"entry {entry.id!r}: only the entry's own cure can be a snippet")
        found = _checked(entry.at(place), catalogue)
        own = ("ops", "dtypes", "symptoms", "when", "behaves_as")
        return replace(place, **{field: getattr(found, field) for field in own})

    return replace(
        _checked(entry, catalogue),
        also=tuple(checked(place, catalogue) for place in entry.also),
        in_nodes=tuple(checked(place, None) for place in entry.in_nodes),
    )


def _checked_releases(field: str, releases: dict[str, str]) -> dict[str, str]:
    with located(field):
        for text in releases.values():
            if _version(text) is None:
                raise UsageError(f"{text!r} is not a version")
        return {known_name("library", k, LIBRARY_NAMES): v for k, v in releases.items()}


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _with_snippet(entry: Entry, snippets: dict[str, str]) -> Entry:
    """Puts a snippet's code in place of its name."""
    if not (entry.cure and entry.cure.snippet):
        return entry
    with located(f"entry {entry.id!r}: cure"):
        code = snippets[known_name("snippet", entry.cure.snippet, snippets)]
    return replace(entry, cure=replace(entry.cure, snippet=code))


def _checked_call(call: Call, takes: type, ops: Sequence[Op] | None) -> Call:
    """A node has no `ops`, and takes only the documented predicates."""
    kind, keys = ("model", ("is",)) if takes is Model else ("condition", ("is", "not"))
    named = [key for key in keys if key in call]
    if len(named) != 1:
        raise UsageError(f"a {kind} is named by one key, {' or '.join(keys)}: {call}")
    name = folded(str(call[named[0]]))
    if (ops is None and takes is Observed) or name not in registry(takes):
        name = known_name(kind, str(call[named[0]]), documented(takes))
    declared = dict(list(inspect.signature(registry(takes)[name]).parameters.items())[1:])
    checked = {named[0]: name}
    with located(f"{kind} {name}"):
        for key in call.keys() - named:
            if key not in declared:
                raise UsageError(f"unknown parameter {key!r}. {nearest(key, declared)}")
            with located(key):
                checked[key] = converted(call[key], declared[key].annotation)
        for key, parameter in declared.items():
            if parameter.default is parameter.empty and key not in call:
                raise UsageError(f"{key} is missing")
        if takes is Match:
            return checked
        inputs = dict.fromkeys(input for op in ops or () for input in op.inputs)
        inputs |= dict.fromkeys(NODE_INPUTS if ops is None else ())
        attributes = dict.fromkeys(name for op in ops or () for name in op.definition.attributes)
        if "input" in checked:
            checked["input"] = known_name("input", checked["input"], inputs)
        if "name" in checked:
            checked["name"] = known_name("attribute", checked["name"], attributes | inputs)
    return checked
