"""Finds a short run of calls that is wrong by itself. Each try compiles, so tries are few and small."""

import bisect
import functools
from collections.abc import Callable


def smallest_run(count: int, is_wrong: Callable[[range], bool]) -> range | None:
    """Of so many calls. None if not even all of them together are wrong."""
    is_wrong, run = functools.cache(is_wrong), range(count)
    while half := next(filter(is_wrong, _halves(run)), None):
        run = half
    # Neither half is wrong, so the fault lies across the middle.
    middle = run.start + len(run) // 2
    widths = (2**power for power in range(len(run).bit_length() + 1))
    windows = (range(max(middle - w, run.start), min(middle + w, run.stop)) for w in widths)
    if not (window := next(filter(is_wrong, filter(None, windows)), None)):
        return None
    starts = range(window.start + 1, middle)
    start = window.start + bisect.bisect(
        starts, False, key=lambda at: not is_wrong(range(at, window.stop))
    )
    stops = range(middle + 1, window.stop)
    shorter = bisect.bisect(stops, False, key=lambda at: is_wrong(range(start, at)))
    return range(start, stops[shorter] if shorter < len(stops) else window.stop)


def _halves(run: range) -> list[range]:
    return [run[: len(run) // 2], run[len(run) // 2 :]] if len(run) > 1 else []
