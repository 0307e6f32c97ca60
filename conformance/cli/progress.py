"""Signs of life on standard error: one line that rewrites itself on a terminal, and lines in a log."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from conformance.planning.graph_jobs import GraphJob
from conformance.planning.items import Item
from conformance.planning.plan import Job
from reports.format.results import Results
from reports.text.wording import counted, printable

SECONDS_BETWEEN_LINES = 15.0


@contextlib.contextmanager
def heartbeat(line: Callable[[], str]) -> Iterator[None]:
    """Shows `line()` at once, and then by the clock, however long the work in hand takes."""
    # Its own descriptor, since pytest captures the standard ones while a test runs.
    descriptor, over = os.dup(2), threading.Event()
    on_terminal = os.isatty(descriptor)

    def write(text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(descriptor, text.encode())

    def show() -> None:
        text, width = printable(line()), shutil.get_terminal_size().columns
        write(f"\r\x1b[K{text[: width - 1]}" if on_terminal else f"{text}\n")

    def beat() -> None:
        while not over.wait(0.25 if on_terminal else SECONDS_BETWEEN_LINES):
            show()

    show()
    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        write("\r\x1b[K" if on_terminal else f"{printable(line())}\n")
        os.close(descriptor)


class Progress:
    """How far a run is. Its tests are known by pytest's ids, which end in the item's own."""

    def __init__(self, items: Sequence[Item], workers: int) -> None:
        self._items = {item.id: item for item in items}
        self._total, self._workers = len(items), max(workers, 1)
        self._cost, self._paid = sum(item.cost for item in items), 0.0
        self._started = time.monotonic()
        self._in_hand: dict[str, Item] = {}
        self._cases, self._new = 0, set[str]()
        self._is_following = False
        self.done = 0

    def start(self, nodeid: str) -> None:
        if item := self._items.get(nodeid.partition("[")[2].removesuffix("]")):
            self._in_hand[nodeid] = item

    def finish(self, nodeid: str, part: Results) -> None:
        self.done += 1
        self._paid += item.cost if (item := self._in_hand.pop(nodeid, None)) else 0
        self._count(part)

    def following(self, parts: Iterable[Results]) -> Iterator[Results]:
        """Those of the replays, which come after all items."""
        self._is_following = True
        for part in parts:
            self._count(part)
            yield part
        self._is_following = False

    def _count(self, part: Results) -> None:
        self._cases += sum(cell.cases + cell.excused for cell in part.cells)
        self._new |= {finding.id for finding in part.new}

    def line(self) -> str:
        seconds = time.monotonic() - self._started
        text = f"[{self.done}/{self._total}] {counted(self._cases, 'case')}, "
        text += f"{counted(len(self._new), 'new finding')}, {seconds:.0f} s"
        if self.done == self._total:
            return text + ": trying the smallest inputs at the other opsets" * self._is_following
        doing = "; ".join(map(_doing, list(self._in_hand.values())[:2])) or "starting the workers"
        return f"{text}, about {_roughly(self._seconds_left(seconds))} left: {doing}"

    def _seconds_left(self, seconds: float) -> float:
        """The plan's costs for a cold cache, corrected by the pace so far as that gains weight."""
        prior = min(self._cost / 10, 20.0)
        pace = (seconds + prior / self._workers) / (self._paid + prior)
        return (self._cost - self._paid) * pace


def _doing(item: Item) -> str:
    if isinstance(item, GraphJob):
        return f"generated graphs on {', '.join(each.name for each in item.backends)}"
    if not isinstance(item, Job):
        return f"checking the ledger's {item.id}"
    first, *others = dict.fromkeys(target.backend.name for target in item.targets)
    backends = first + (f" and {len(others)} more" if others else "")
    return f"building and running {item.variant.op.name} ({item.variant.dtype}) on {backends}"


def _roughly(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{max(seconds, 1):.0f} s"
