"""Lines a kernel's result up with its formula's. A repro script copies these functions."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.core.op import Place


def leaves(value: Any, keys: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        return [leaf for key, item in value.items() for leaf in leaves(item, (*keys, str(key)))]
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item, keys)]
    return [(keys, value)]


def places_in(result: Any) -> tuple[Place, ...]:
    return tuple(
        (keys, "None" if leaf is None else "tensor" if hasattr(leaf, "detach") else "value")
        for keys, leaf in leaves(result)
    )


def matched(result: Any, places: Sequence[Place]) -> dict[int, Any] | None:
    """The kernel's leaves by the number of the formula's, or None if the two do not line up.

    A dict's entries are matched by key, and all else by order. The kernel may leave out whatever is
    no tensor. If the formula returns only None, what the kernel returns is no part of its work.
    """
    kinds, found = [kind for _, kind in places], leaves(result)
    if kinds == ["None"]:
        return {}
    if (
        kinds == ["tensor"]
        and isinstance(result, list)
        and all(type(n) in (int, float) for n in result)
    ):
        return {0: result}
    numbers = [n for n, kind in enumerate(kinds) if kind == "tensor" or len(found) == len(kinds)]
    if any(keys for keys, _ in found):
        numbers.sort(key=lambda number: places[number][0])
        found.sort(key=lambda leaf: leaf[0])
        if [keys for keys, _ in found] != [places[number][0] for number in numbers]:
            return None
    if [leaf is None for _, leaf in found] != [kinds[number] == "None" for number in numbers]:
        return None
    return {number: leaf for number, (_, leaf) in zip(numbers, found, strict=True)}


def tensors_among(found: Mapping[int, Any], places: Sequence[Place]) -> list[Any]:
    return [found[number] for number, (_, kind) in enumerate(places) if kind == "tensor"]
