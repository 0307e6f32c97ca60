"""The inputs that are not generated, but made by the caller's own functions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Draws:
    names: tuple[str, ...] = ()
