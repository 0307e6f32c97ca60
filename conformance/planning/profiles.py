"""How deep each profile goes."""

from dataclasses import dataclass, replace
from typing import Literal

from conformance.core.dtypes import CODES, INDICES, INTEGERS


@dataclass(frozen=True)
class Profile:
    """The defaults are those of the default profile."""

    examples: int = 96  # Cases for each program.
    compilations: int = 3  # For each program, where other shapes are compiled anew.
    integers: tuple[str, ...] = (*INDICES, *CODES)
    # The most graphs, and the most seconds of them, that each backend gets.
    graphs: int = 600
    graph_seconds: float = 7.0
    # The dtypes in which every pair of attribute values is met.
    pairs: Literal["none", "first", "all"] = "first"
    # Beside the home opset. "changes" are those at which an op's meaning changes.
    opsets: Literal["none", "changes", "usual", "all"] = "usual"
    # The programs that are built as users do.
    tuned: Literal["none", "some", "all"] = "some"
    is_short: bool = False  # No further attribute values, stretched cases or snippets.
    is_sampled: bool = False
    # Fresh attribute values, huge reductions, and every variant on the dear backends too.
    is_deep: bool = False


_SHORT = Profile(24, 2, graphs=100, graph_seconds=2.0, tuned="none", is_short=True)
PROFILES = {
    "quick": replace(_SHORT, integers=INDICES, pairs="none", opsets="none"),
    "sample": replace(_SHORT, opsets="changes", is_sampled=True),
    "default": Profile(),
    "nightly": Profile(
        examples=400,
        compilations=8,
        integers=INTEGERS,
        graphs=40_000,
        graph_seconds=1200.0,
        pairs="all",
        opsets="all",
        tuned="all",
        is_deep=True,
    ),
}
