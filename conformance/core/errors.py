"""The error for input that the user can put right, and name lookups that raise it."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Mapping


class UsageError(Exception):
    """Shown as one message without a traceback; the command exits 2."""


class BrokenLibrary(UsageError):
    """A framework is installed but cannot be imported, so no program of it can be judged."""


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Puts the place, such as a file or a field, in front of any complaint."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def nearest(word: str, valid: Iterable[str]) -> str:
    """A hint that names the closest valid words, or all of them if none is close."""
    words = list(valid)
    close = difflib.get_close_matches(word.lower(), words, n=3, cutoff=0.6)
    close = close or [name for name in words if len(word) > 2 and word.lower() in name][:3]
    return f"Did you mean {' or '.join(close)}?" if close else f"Choose from {', '.join(words)}."


def known_name(
    kind: str, word: str, valid: Iterable[str], aliases: Mapping[str, str] | None = None
) -> str:
    """The valid name that `word` spells, in any letter case and with - for _ or the reverse."""
    names = list(valid)
    if word in names:
        return word
    spellings = {folded(alias): name for alias, name in (aliases or {}).items()}
    spellings |= {folded(name): name for name in names}
    if folded(word) not in spellings:
        raise UsageError(f"unknown {kind} {word!r}. {nearest(word, names)}")
    return spellings[folded(word)]


def folded(word: str) -> str:
    return word.strip().lower().replace("-", "_")
