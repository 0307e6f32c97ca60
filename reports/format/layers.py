"""The part of the results format that says how a model fared layer by layer.

Each distance is the largest difference in a tensor, as a share of its largest value.
"""

from typing import Annotated, Literal

import msgspec

from reports.format.constraints import Amount, Count

NOT_FINITE = 1e300  # The distance between a number and NaN or inf.
# This name is written to, and must not lead out of the output folder.
LayerId = Annotated[str, msgspec.Meta(pattern=r"\A(layer-[0-9a-f]{8})?\Z")]
Status = Literal["pass", "moved", "note", "wrong", "not judged"]


class Counts(msgspec.Struct, frozen=True):
    """Of a graph's nodes. Those that are `moved` only move data or work out shapes."""

    judged: Count = 0
    moved: Count = 0
    unjudged: Count = 0


class Row(msgspec.Struct, frozen=True, omit_defaults=True):
    """One layer: a node, or the group that the runtime fuses. `share` is its largest error over the
    bound, `gathered` its distance from the exact model, and `why` says why it is not judged.
    """

    nodes: tuple[str, ...]
    kind: str
    status: Status
    share: Amount | None = None
    gathered: Amount | None = None
    why: str = ""


class Deviation(msgspec.Struct, frozen=True):
    """A layer that is outside its bound, or that does not mean what PyTorch meant.

    It moves the outputs by `effect`, alone or `together` with others, where honest rounding moves
    them by `rounding`. `related` are entries of a fusion of such nodes. `repro` takes its `id`, or
    else the `finding` of the call that it was exported from.
    """

    nodes: tuple[str, ...]
    kind: str
    symptom: str
    detail: str
    at_fault: str = ""
    module: str = ""
    file: str = ""
    line: int = 0
    entry: str | None = None
    related: tuple[str, ...] = ()
    effect: Amount | None = None
    rounding: Amount | None = None
    together: bool = False
    id: LayerId = ""
    finding: str = ""


class Comparison(msgspec.Struct, frozen=True):
    """Of two sets of the model's outputs. Where it is `unknown`, `why` says so."""

    verdict: Literal["same", "rounding", "differs", "unknown"]
    distance: Amount | None = None
    why: str = ""


class Inspection(msgspec.Struct, frozen=True):
    """`error` is the outputs' distance from the exact model. `deployed` sets the untouched model against
    the inspected one, and `meaning` the exact model against PyTorch. `selector` is for `--backend`.
    """

    inputs: dict[str, str]
    rows: tuple[Row, ...]
    selector: str = ""
    error: Amount | None = None
    deployed: Comparison | None = None
    meaning: Comparison | None = None


class Loss(msgspec.Struct, frozen=True):
    """A tensor that leaves a dtype's range, with its node and its largest magnitude."""

    tensor: str
    node: str
    kind: Literal["overflows", "vanishes"]
    largest: Amount


class Simulation(msgspec.Struct, frozen=True):
    """The outputs' distance from the exact model with every tensor in 16 bits, and with the nodes of
    `keep_float32` kept. Up to `limit`, the dtype is enough. The `clamped` constants pass its range.
    """

    error: Amount
    error_kept: Amount
    limit: Amount
    losses: tuple[Loss, ...] = ()
    clamped: tuple[str, ...] = ()
    unsimulated: Count = 0
