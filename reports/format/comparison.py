"""The part of the results format that says whether a conversion changed a model.

An error is the root mean square of an output's difference from the original's, over that of the original's.
For whole numbers it is the share that changes.
"""

from typing import Literal

import msgspec

from reports.format.constraints import Amount, Count
from reports.format.layers import Citation

Verdict = Literal["same", "within budget", "over budget", "differs", "not checked"]


class Parting(msgspec.Struct, frozen=True):
    """The converted model's `nodes` compute something else than the `original` ones, from the same tensors.

    Their result is off by `error`, and by itself that moves the outputs by `effect`. Unless it `is_placed`,
    the two models share no later tensor, so the change may also lie further on. `likenesses` are known
    bugs of optimisers whose patterns the original matches there.
    """

    nodes: tuple[str, ...]
    kind: str
    original: tuple[str, ...]
    original_kind: str
    detail: str
    error: Amount
    effect: Amount | None = None
    inputs: str = ""
    is_placed: bool = True
    module: str = ""
    file: str = ""
    line: int = 0
    likenesses: tuple[Citation, ...] = ()


class OutputLoss(msgspec.Struct, frozen=True):
    """On the `inputs` where it is largest. `deployed` is the error as a runtime runs the model, and `kept`
    that with the nodes of `keep_float` kept. Of the `choices` of a class or token, some are `changed`.
    """

    name: str
    error: Amount
    inputs: str = ""
    deployed: Amount | None = None
    kept: Amount | None = None
    choices: Count = 0
    changed: Count = 0
    changed_kept: Count = 0


class NodeCost(msgspec.Struct, frozen=True):
    """The outputs' error where this node alone is converted, and its share of the arithmetic. `cause` is
    that of the `tensor` which costs most.
    """

    node: str
    kind: str
    error: Amount
    share: Amount
    tensor: str = ""
    cause: str = ""
    detail: str = ""


class TradeOff(msgspec.Struct, frozen=True):
    """The outputs' error with so many `nodes` kept in float, which do that `share` of the arithmetic."""

    nodes: Count
    share: Amount
    error: Amount


class ModelComparison(msgspec.Struct, frozen=True):
    """Of a converted model with its `original`. `matched` of its `tensors` are the original's too.

    If it `is_scaled`, the first inputs were also tried at other magnitudes. It is lossy if it has
    `formats`. `kept` is the point of the `curve` that `keep_float` stands for.
    """

    original: str
    budget: Amount
    verdict: Verdict
    inputs: tuple[str, ...] = ()
    tensors: Count = 0
    matched: Count = 0
    parts_at: tuple[str, ...] = ()
    partings: tuple[Parting, ...] = ()
    is_scaled: bool = False
    is_unrelated: bool = False
    formats: tuple[str, ...] = ()
    outputs: tuple[OutputLoss, ...] = ()
    ranking: tuple[str, ...] = ()
    costs: tuple[NodeCost, ...] = ()
    keep_float: tuple[str, ...] = ()
    kept: TradeOff | None = None
    curve: tuple[TradeOff, ...] = ()
    gaps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        original, budget = self.original, f"budget of {self.budget:g}"
        first = f", first at {self.parts_at[0]}" if self.parts_at and not self.is_unrelated else ""
        return {
            "same": f"the model is the same as {original}, but for rounding",
            "within budget": f"the model is within the {budget} of {original}",
            "over budget": f"the model is over the {budget} from {original}",
            "differs": f"the model is not the same as {original}{first}",
            "not checked": f"the model could not be compared in full with {original}",
        }[self.verdict]

    @property
    def is_wrong(self) -> bool:
        return self.verdict in ("over budget", "differs")
