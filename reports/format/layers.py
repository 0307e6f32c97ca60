"""The part of the results format that says how a model fared layer by layer.

A distance is the largest difference in a tensor, as a share of its largest value. An effect, and the error
of a simulation, are shares of the size of the element's own channel.
"""

from typing import Annotated, Literal

import msgspec

from reports.format.constraints import Amount, Count

NOT_FINITE = 1e300  # The distance between a number and NaN or inf.
# This name is written to, and must not lead out of the output folder.
LayerId = Annotated[str, msgspec.Meta(pattern=r"\A(layer-[0-9a-f]{8})?\Z")]
Status = Literal["pass", "moved", "note", "wrong", "not judged"]
InputVerdict = Literal["sound", "agrees", "wrong", "not checked", "not taken"]


class Counts(msgspec.Struct, frozen=True):
    """Of a graph's nodes. Those that are `moved` only move data or work out shapes."""

    judged: Count = 0
    moved: Count = 0
    unjudged: Count = 0


class Coverage(msgspec.Struct, frozen=True):
    """The model's arithmetic as a count of `operations`, and that of its `judged` nodes.

    The nodes that are not judged are named by type. The user takes the `trusted` ones on trust, and the
    `vouched` ones come from a PyTorch call that was judged by itself. The `open` ones are the rest. A control
    node is among those if some of its bodies did not run, unless no input of these shapes runs them: their
    nodes are then `dead`.
    """

    operations: Count = 0
    judged: Count = 0
    open: dict[str, tuple[str, ...]] = {}
    trusted: dict[str, tuple[str, ...]] = {}
    vouched: dict[str, tuple[str, ...]] = {}
    dead: Count = 0


class LayerRow(msgspec.Struct, frozen=True, omit_defaults=True):
    """One layer: a node, or the group that the runtime fuses. `share` is its largest error over the
    bound, `gathered` its distance from the exact model, and `why` says why it is not judged. `inside`
    names the bodies and functions that it lies in. In a loop, its figures are the largest of any iteration.
    """

    nodes: tuple[str, ...]
    kind: str
    status: Status
    share: Amount | None = None
    gathered: Amount | None = None
    why: str = ""
    inside: str = ""
    module: str = ""  # The PyTorch module that it was exported from.


class Citation(msgspec.Struct, frozen=True):
    """A ledger `entry` whose pattern these `nodes` match. With a `rewrite`, the fault was gone when that was
    switched off. Without one, it is only a likeness.
    """

    entry: str
    nodes: tuple[str, ...]
    kind: str
    rewrite: str = ""


class Deviation(msgspec.Struct, frozen=True):
    """A layer that is outside its bound, or that does not mean what PyTorch meant.

    It moves the outputs by `effect`, alone or `together` with others, where honest rounding moves
    them by `rounding`. `related` are entries of a fusion of such nodes. `repro` takes its `id`, or
    else the `finding` of the call that it was exported from. `inside` names the body or function that it
    lies in, with the first iteration in which it deviates.

    Its own `error` is in root mean square, and that and its `largest` are shares of the true result's. Of
    several sets of `inputs`, these showed it, and `detail` is of the first. It may be `accepted` by the entry
    of that id in a user's ledger, or else `not_accepted` says why an entry for it does not hold. It is right
    without the `rewrite` that its entry names.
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
    inside: str = ""
    error: Amount | None = None
    largest: Amount | None = None
    inputs: tuple[str, ...] = ()
    accepted: str = ""
    not_accepted: str = ""
    rewrite: str = ""


class Comparison(msgspec.Struct, frozen=True):
    """Of two sets of the model's outputs. Where it is `unknown`, `why` says so. A deployed model is
    `finer` if it agrees with the exact model where the inspected one does not. That it differs
    `is_explained` if a wrong fusion was found, and it agrees with the model that is inspected with that.
    """

    verdict: Literal["same", "rounding", "finer", "differs", "unknown"]
    distance: Amount | None = None
    why: str = ""
    is_explained: bool = False

    @property
    def agrees(self) -> bool:
        return self.verdict in ("same", "rounding")


class InputSet(msgspec.Struct, frozen=True):
    """One set of inputs that the model was tried on. Where it is `sound`, each layer was judged. Where it
    `agrees`, the outputs are about as near to the exact graph's as at a size where it is sound.
    """

    label: str
    shapes: str
    verdict: InputVerdict
    why: str = ""


class FixedAxis(msgspec.Struct, frozen=True):
    """One that is declared dynamic, though the model runs at only this size of it."""

    axis: str
    size: Count
    verdict: Literal["wrong", "not checked", "harmless"]
    why: str


class Inspection(msgspec.Struct, frozen=True):
    """`error` is the outputs' distance from the exact model, if that can be evaluated. `deployed` sets the
    untouched model against the inspected one, and `meaning` the exact model against PyTorch. `selector`
    is for `--backend`, and `model` is a digest of the nodes and weights. Of the sets of inputs that were
    `tried`, `inputs` are the worst. The `accepted` layers are wrong, and a user's ledger allows that.
    """

    inputs: dict[str, str]
    rows: tuple[LayerRow, ...]
    selector: str = ""
    error: Amount | None = None
    deployed: Comparison | None = None
    meaning: Comparison | None = None
    coverage: Coverage | None = None
    model: str = ""
    tried: tuple[InputSet, ...] = ()
    fixed_axes: tuple[FixedAxis, ...] = ()
    accepted: tuple[Deviation, ...] = ()

    @property
    def differs_as_deployed(self) -> bool:
        """In a way that no wrong layer explains."""
        found = self.deployed
        return bool(found and found.verdict == "differs" and not found.is_explained)

    @property
    def misdeclared(self) -> list[InputSet]:
        """Those on which the runtime is wrong only because it believes the file's shapes."""
        return [each for each in self.tried if each.verdict == "wrong" and each.why]

    @property
    def faults_of_the_file(self) -> list[str]:
        """What is wrong with it on any runtime."""
        baked = [
            f"it runs only at {each.axis}={each.size}, though that axis is dynamic"
            for each in self.fixed_axes
            if each.verdict == "wrong"
        ]
        return baked + [f"at {e.label}, {e.why}" for e in self.misdeclared]


class Loss(msgspec.Struct, frozen=True):
    """A tensor that leaves a dtype's range, with its node and its largest magnitude. In one that
    `is_mask`, only a mask's constant does.
    """

    tensor: str
    node: str
    kind: Literal["overflows", "vanishes"]
    largest: Amount
    is_mask: bool = False


class Simulation(msgspec.Struct, frozen=True):
    """The outputs' distance from the exact model with every tensor in 16 bits, and with the nodes of
    `keep_float32` kept. Up to `limit`, the dtype is enough. The `clamped` constants pass its range.
    Of the `chosen` elements that are no reals, such as classes, some are `changed`, and not by a near tie.
    """

    error: Amount
    error_kept: Amount
    limit: Amount
    losses: tuple[Loss, ...] = ()
    clamped: tuple[str, ...] = ()
    unsimulated: Count = 0
    chosen: Count = 0
    changed: Count = 0
    dtype: str = ""  # The narrow one. Only a part of the model may have it.

    @property
    def is_enough(self) -> bool:
        return self.error <= self.limit
