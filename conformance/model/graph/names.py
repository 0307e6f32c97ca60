"""Names that nothing else in a model has."""

from collections import Counter
from collections.abc import Iterable


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken, self._tries = set(taken), Counter[str]()

    def fresh(self, name: str, mark: str = "") -> str:
        """The name itself while it is free, then with the `mark`, and then with a number too."""
        found = name
        if found in self._taken:
            found = start = f"{name}@{mark}" if mark else name
            while found in self._taken:
                self._tries[start] += 1
                found = f"{start}#{self._tries[start]}"
        self._taken.add(found)
        return found
