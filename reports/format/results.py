"""The results format. Fields with defaults may be absent from a stored file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import msgspec

from reports.format.blame import Blame
from reports.format.checks import NOT_ALL_CHECKED, ModelCheck
from reports.format.constraints import Amount, CaseFile, Count, Finite, ShardNumber, UlpKey
from reports.format.graphs import GRAPH_OP
from reports.format.setup import Setup
from reports.format.sketches import Sketch
from reports.format.symptoms import WRONG_VALUES

Status = Literal["pass", "known", "fail", "unsupported", "unchecked", "error"]
STATUSES: tuple[Status, ...] = ("error", "fail", "known", "pass", "unchecked", "unsupported")
_NUMERIC = ("value", "inaccurate", "nan", "inf")  # One unstable formula gives all of these.


class Gap(msgspec.Struct, frozen=True):
    """Why a program did not run. `id` names the record; a form that declines needs none."""

    stage: str
    message: str
    id: str | None = None


class Cell(msgspec.Struct, frozen=True):
    """Each distinct input counts once: in `cases` if it was judged with no help from the ledger
    (`failed` of those diverged), in `excused` if an entry covered it, or else in `weak`.
    Of its `programs`, so many were `tuned`. `on_cpu` are the nodes that its provider did not take.
    A user's module `declined` so many inputs. So many of its programs were `broad`: they took a fair
    share of their inputs, with each axis at several lengths.

    Each generated graph is a program. A pass changed so many, the `rewritten`, and wrote nodes of the
    `unjudged` types, which have no reference.
    """

    op: str
    backend: str
    dtype: str
    opset: int | None
    status: Status
    cases: Count = 0
    excused: Count = 0
    failed: Count = 0
    weak: Count = 0
    programs: Count = 0
    entries: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    tuned: Count = 0
    on_cpu: tuple[str, ...] = ()
    declined: Count = 0
    broad: Count = 0
    rewritten: Count = 0
    unjudged: tuple[str, ...] = ()

    @property
    def tried(self) -> int:
        return self.cases + self.excused + self.weak


class Reply(msgspec.Struct, frozen=True):
    """One backend's answer to a finding's smallest input."""

    backend: str
    opset: int | None
    status: Status
    actual: Any = None
    detail: str = ""


class Evidence(msgspec.Struct, frozen=True):
    """One diverging input. For a large output, `expected`, `actual` and `bound` hold only the
    element `at`. `share` is the error as a multiple of the bound, where that is a finite number.

    Of a graph, `output` names the wrong one, and `rewritten` is what a pass made of it.
    """

    case: dict[str, Any]
    file: CaseFile
    opset: int | None
    detail: str
    size: int
    expected: Any = None
    actual: Any = None
    bound: Any = None
    at: tuple[int, ...] | None = None
    share: Finite | None = None
    replies: tuple[Reply, ...] = ()
    output: str = ""
    rewritten: Sketch | None = None


class Finding(msgspec.Struct, frozen=True):
    """One symptom of one op on one backend and dtype. It is new unless it has an `entry`.

    One of generated graphs is one cause on one backend, in all its `dtypes`. `node_types` are those of
    its smallest graph, and `rewrite` names the one without which that graph is right. `first` is the
    number of the first generated graph that showed it.
    """

    id: str
    op: str
    backend: str
    dtype: str
    symptom: str
    entry: str | None
    count: Count
    opsets: tuple[int, ...]
    smallest: Evidence
    worst: Evidence
    blame: str = ""  # The sentence of `at_fault`.
    options: tuple[str, ...] = ()  # Those of the run that a replay needs for the same verdict.
    selector: str = ""  # What `--backend` takes, where that is not the backend's name.
    at_fault: Blame | None = None
    stages: tuple[str, ...] = ("run",)
    node_types: tuple[str, ...] = ()
    rewrite: str = ""
    dtypes: tuple[str, ...] = ()
    first: Count | None = None

    @property
    def every_dtype(self) -> tuple[str, ...]:
        return self.dtypes or (self.dtype,)

    @property
    def subject(self) -> str:
        """Its op, or the few nodes that show it."""
        kinds, more = self.node_types[:6], len(self.node_types[6:])
        listed = ", ".join(kinds) + f" and {more} more" * bool(more)
        return f"{self.op} of {listed}" if kinds else self.op

    @property
    def kind_of_symptom(self) -> str:
        """It is empty for wrong values, since one cause gives several of those symptoms."""
        alike = WRONG_VALUES if self.op == GRAPH_OP else _NUMERIC
        return "" if self.symptom in alike else self.symptom

    def may_show_in(self, cell: Cell) -> bool:
        """Of a graph's dtypes and opsets, it is not recorded which went together."""
        is_near = (cell.op, cell.backend) == (
            self.op,
            self.backend,
        ) and cell.dtype in self.every_dtype
        return is_near and (not self.opsets or cell.opset in self.opsets)


class Diverging(msgspec.Struct, frozen=True):
    """As in `Errors`, for one opset."""

    beyond: dict[int, tuple[int, int, int]] = {}
    not_finite: dict[int, int] = {}


class Errors(msgspec.Struct, frozen=True):
    """The errors of one op, backend and dtype. Bands and levels are those of `scales`.

    `ulps` counts the conforming elements whose error is at most 2^(key/4) ULP, and more than the
    key before. For each band of the main `input`, `within` and `beyond` hold the levels of
    error/bound, error and bound, for the worst conforming and the worst diverging element;
    `not_finite` counts the diverging elements that have no finite error. For each band of the true
    value, `needs` holds the levels of the largest absolute and relative error that conformed.
    """

    op: str
    backend: str
    dtype: str
    ulps: dict[UlpKey, Count]
    worst_ulp: Amount
    worst_share: Amount
    input: str = ""
    within: dict[int, tuple[int, int, int]] = {}
    beyond: dict[int, tuple[int, int, int]] = {}
    not_finite: dict[int, int] = {}
    needs: dict[int, tuple[int, int]] = {}
    ordinary_needs: dict[int, tuple[int, int]] = {}
    opsets: dict[int, Diverging] = {}  # Those at which something diverges.


class Known(msgspec.Struct, frozen=True):
    """A ledger entry, as the run saw it. `unseen` lists installed versions that it does not.

    Its `aliases` are further ids, such as those of the entries that were merged into it.
    `error` is the relative error of its witness, up to 1, if that was measured and is silent.
    """

    id: str
    title: str
    component: str
    kind: str
    cause: str
    workaround: str
    upstream: str = ""
    witness: Literal["confirmed", "stale", "not run"] = "not run"
    unseen: tuple[str, ...] = ()
    snippet: str = ""
    snippet_sound: tuple[str, ...] = ()  # The backends on which the run judged it so.
    snippet_unsound: dict[str, str] = {}  # For the others, what is wrong.
    aliases: tuple[str, ...] = ()
    error: Amount | None = None


class Scope(msgspec.Struct, frozen=True):
    """Where an entry holds on one backend. Empty `dtypes` or `opsets` mean all."""

    backend: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    opsets: tuple[int, ...] = ()


class Scoped(msgspec.Struct, frozen=True):
    """A ledger entry that holds for some of a run's ops and backends, whether or not the run met it.

    Its witness is the `case` on `backend`. `node_types` are those of its patterns in graphs, and
    `attributes` those that its conditions name.
    """

    entry: Known
    symptoms: tuple[str, ...]
    case: dict[str, Any]
    backend: str
    opset: int | None = None
    scopes: tuple[Scope, ...] = ()
    node_types: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()


class Environment(msgspec.Struct, frozen=True):
    opconform: str = ""
    python: str = ""
    platform: str = ""
    processor: str = ""
    versions: dict[str, str] = {}


class Shards(msgspec.Struct, frozen=True):
    """Of `count` shards, those that a merged run holds, and those of them that were stopped."""

    count: ShardNumber
    held: Annotated[tuple[ShardNumber, ...], msgspec.Meta(min_length=1)]
    stopped: tuple[ShardNumber, ...] = ()


class Run(msgspec.Struct, frozen=True):
    """`missing` gives the libraries that each backend which could not be checked lacks.
    `not_written` gives, for each op, the backends that it has no form for.
    `selection` is a digest of what was to be checked, which the shards of a run share.
    Graphs were generated at the `graph_opsets`, and in the `graph_dtypes` if the user named some.
    """

    command: str = ""
    seed: int = 0
    profile: str = ""
    shard: tuple[ShardNumber, ShardNumber] | None = None
    started: str = ""
    seconds: Finite = 0.0
    build_seconds: Finite = 0.0
    strict_ledger: bool = False
    missing: dict[str, tuple[str, ...]] = {}
    notes: tuple[str, ...] = ()
    examples: int = 0
    selection: str = ""
    stack: str = ""
    shards: Shards | None = None
    not_written: dict[str, tuple[str, ...]] = {}
    modules: tuple[str, ...] | None = None  # The backends that are users' modules.
    passes: tuple[str, ...] = ()  # The backends that rewrite a graph, and do not run it.
    graph_opsets: tuple[int, ...] = ()
    graph_dtypes: tuple[str, ...] = ()
    families: dict[str, str] = {}  # Of each op.
    other_names: dict[str, tuple[str, ...]] = {}  # Of each op, in PyTorch and ONNX.
    setups: dict[str, Setup] = {}  # For each backend that did not run on the CPU at full precision.
    paths: dict[
        str, str
    ] = {}  # From the results' folder to each of the user's modules and ledgers.


class Results(msgspec.Struct, frozen=True):
    """`kinds` counts, for each op, the cases that met each kind of input. `problems` are the
    suite's own faults. A `partial` run was stopped before its end, or lacks a shard. `others` are
    the other stacks and nights of a combined file.
    """

    format: Literal[1] = 1
    partial: bool = False
    environment: Environment = Environment()
    run: Run = Run()
    cells: tuple[Cell, ...] = ()
    findings: tuple[Finding, ...] = ()
    ledger: tuple[Known, ...] = ()
    errors: tuple[Errors, ...] = ()
    kinds: dict[str, dict[str, int]] = {}
    problems: tuple[str, ...] = ()
    check: ModelCheck | None = None
    others: tuple["Results", ...] = ()
    in_scope: tuple[Scoped, ...] = ()

    @property
    def new(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.entry is None]

    @property
    def stale(self) -> list[Known]:
        """The entries whose witness no longer diverges, or whose snippet no longer cures."""
        return [entry for entry in self.ledger if entry.witness == "stale" or entry.snippet_unsound]

    @property
    def checked_anything(self) -> bool:
        """An invalid model that the ledger knows of shows nothing about its runtime."""
        telling = any(f.entry is None or f.symptom != "invalid" for f in self.findings)
        return telling or any(cell.cases or cell.excused for cell in self.cells)

    @property
    def declined_ops(self) -> list[tuple[str, str]]:
        """Each op, with its backend, of which a module declined too much for it to count as checked.

        One shard cannot tell, since it may hold only a form that the module declines.
        """
        if self.run.shard and self.run.shard[1] > 1:
            return []
        declining = {(cell.op, cell.backend) for cell in self.cells if cell.declined}
        taken = Counter[tuple[str, str]]()
        for cell in self.cells:  # Of generated graphs, it must take a tenth.
            share = 10 * (cell.cases + cell.excused) - cell.programs
            taken[cell.op, cell.backend] += share if cell.op == GRAPH_OP else cell.broad
        return sorted(place for place in declining if taken[place] <= 0)

    @property
    def unjudged(self) -> list[str]:
        """The types of node that a pass wrote, and that have no reference."""
        return sorted({kind for cell in self.cells for kind in cell.unjudged})

    @property
    def is_incomplete(self) -> bool:
        return bool(self.declined_ops or self.unjudged)

    @property
    def exit_status(self) -> int:
        if self.problems:
            return 3
        if self.check:
            return self.check.exit_status
        if self.new or (self.run.strict_ledger and self.stale):
            return 1
        if not (self.checked_anything or self.unjudged):
            return 2
        return NOT_ALL_CHECKED if self.is_incomplete else 0


def overall(statuses: Iterable[Status]) -> Status:
    """The status of several things together: the gravest among them."""
    return min(statuses, key=STATUSES.index)


def overall_by_column(rows: Iterable[Sequence[Status | None]]) -> list[Status | None]:
    """None stands for what was not run."""
    columns = ([status for status in column if status] for column in zip(*rows, strict=True))
    return [overall(column) if column else None for column in columns]
