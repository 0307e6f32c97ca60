"""Finds out which of an optimiser's rewrites change a model."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

# An object, the name of its function, and what makes a stand-in from that and the switches.
Wrapper = tuple[Any, str, Callable[[Any, "Switches"], Any]]
_STDERR = 2


@dataclass(frozen=True)
class Switches:
    """For one run of an optimiser in Python, whose rewrites are wrapped to ask and to report."""

    off: Collection[str] = ()
    fired: set[str] = field(default_factory=set)

    def wrapping(self, wrappers: Iterable[Wrapper]) -> contextlib.ExitStack:
        """The originals are back when it closes."""
        with contextlib.ExitStack() as stack:
            for owner, name, wrap in wrappers:
                stand_in = wrap(getattr(owner, name), self)
                stack.enter_context(replaced(owner, name, stand_in))
            return stack.pop_all()

    def note(self, name: str, has_fired: object) -> None:
        if has_fired:
            self.fired.add(name)

    @contextlib.contextmanager
    def noting_errors(self, name: str) -> Iterator[None]:
        """A rewrite that raises has fired."""
        try:
            yield
        except Exception:
            self.fired.add(name)
            raise

    def in_order(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.fired]


@contextlib.contextmanager
def replaced(owner: Any, name: str, stand_in: Any) -> Iterator[None]:
    own = vars(owner).get(name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        if own is None:  # It had it from its class.
            delattr(owner, name)
        else:
            setattr(owner, name, own)


def logged_by(work: Callable[[], object]) -> str:
    """What native code writes to the process's error stream, up to where it fails."""
    with tempfile.TemporaryFile() as file:
        kept = os.dup(_STDERR)
        os.dup2(file.fileno(), _STDERR)
        try:
            with contextlib.suppress(Exception):
                work()
        finally:
            os.dup2(kept, _STDERR)
            os.close(kept)
        file.seek(0)
        return file.read().decode(errors="replace")


def that_matter(names: Sequence[str], result_without: Callable[[set[str]], object]) -> list[str]:
    """For an optimiser that does not say: those that change its result when only they are off, or
    only they are on. The second finds a rewrite whose work another would do in its place.
    """
    every = set(names)
    full, bare = result_without(set()), result_without(every)
    if full == bare:
        return []
    found = {*_halving(names, lambda some: result_without(some) != full)}
    others = [name for name in names if name not in found]
    found.update(_halving(others, lambda some: result_without(every - some) != bare))
    return [name for name in names if name in found]


def _halving(names: Sequence[str], matter: Callable[[set[str]], bool]) -> Iterator[str]:
    if not (names and matter(set(names))):
        return
    if len(names) == 1:
        yield names[0]
    else:
        yield from _halving(names[: len(names) // 2], matter)
        yield from _halving(names[len(names) // 2 :], matter)


def broad_last(names: Sequence[str], broad: Sequence[str]) -> list[str]:
    """The `broad` ones prepare the ground for many others, so their absence cures those too."""
    return [name for name in names if name not in broad] + [name for name in broad if name in names]
