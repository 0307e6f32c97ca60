"""A numpy kernel that a benchmark judges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Kernel:
    """`function` is called as in a kernel module. `kind` names its fault, or how it honestly differs."""

    name: str
    op: str
    kind: str
    function: Callable[..., Any]
