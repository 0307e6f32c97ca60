"""Opset lists as users type them."""

import functools
import re

from conformance.core.errors import UsageError

OLDEST = 9
HOME_OPSET = 18  # Every source can export it, so every variant runs there.
WITH_BFLOAT16 = 13
BEYOND = 999


@functools.cache
def parse_opsets(text: str, newest: int = BEYOND) -> tuple[int, ...]:
    """`13`, `11,13`, `16-18`, or `16-` for 16 to the newest."""
    valid = f"{OLDEST} to {newest}" if newest < BEYOND else f"{OLDEST} upwards"
    found: set[int] = set()
    for word in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*(?:(-|–|\.\.|:)\s*([0-9]{1,6})?\s*)?", word)
        if not match:
            raise UsageError(
                f"{word.strip()!r} is not an opset or a range. Choose from {valid}, as in 13 or 16-18."
            )
        first = int(match[1])
        last = int(match[3] or newest) if match[2] else first
        for opset in (first, last):
            if not OLDEST <= opset <= newest:
                closest = min(max(opset, OLDEST), newest)
                raise UsageError(
                    f"unknown opset {opset}. Choose from {valid}; the nearest is {closest}."
                )
        if first > last:
            raise UsageError(
                f"the opset range {word.strip()} is empty. Did you mean {last}-{first}?"
            )
        found.update(range(first, last + 1))
    return tuple(sorted(found))
