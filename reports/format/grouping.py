"""Grouping by a key, as every report does."""

from collections.abc import Iterable
from typing import TypeVar

Key = TypeVar("Key")
T = TypeVar("T")


def grouped(pairs: Iterable[tuple[Key, T]]) -> dict[Key, list[T]]:
    """Keys and items keep the order in which they came."""
    found: dict[Key, list[T]] = {}
    for key, each in pairs:
        found.setdefault(key, []).append(each)
    return found
