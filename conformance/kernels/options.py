"""What the caller of `check_kernel` has said of the kernel, with each argument under its input's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from conformance.kernels.drawing import Draws

CONTIGUOUS = "contiguous"
COTANGENT = "cotangent"  # What `layouts` and `scratch` call every cotangent.


@dataclass(frozen=True)
class Options:
    """`declared` is the precision. A kernel that is `finite` meets no generated NaN or infinity.

    `sizes` has the lengths that some axes may take, in rising order, and `layouts` those that some
    inputs may have. Inputs in `draws.names` are valid only as they were drawn, beside the other inputs
    of their case. Those that are `out` are among them. The kernel may leave anything in `scratch`.
    """

    seed: int = 0
    declared: str = ""
    finite: bool = False
    cases: int | None = None
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    layouts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    draws: Draws = field(default_factory=Draws)
    out: tuple[str, ...] = ()
    scratch: tuple[str, ...] = ()
