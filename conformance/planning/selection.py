"""From the words given to `--backend` to backends: ours by name, and users' modules."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from conformance.backends.records import Backend
from conformance.core.errors import UsageError, folded
from conformance.planning import user_backends


@dataclass
class Selection:
    """`missing` gives the libraries that each backend which is left out lacks. The `named` ones were asked
    for one by one, and not as a family.
    """

    backends: dict[str, Backend] = field(default_factory=dict)
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    named: set[str] = field(default_factory=set)

    def add(self, word: str, members: Sequence[Backend]) -> None:
        """`word` is empty where the user named nothing."""
        lacks = {member.name: member.lacks for member in members}
        if word and lacks and all(lacks.values()):
            fewest = min(lacks.values(), key=len)
            raise UsageError(
                f"the backend {word} is not installed. Install it with: pip install {' '.join(fewest)}"
            )
        self.named.update(lacks if word and len(members) == 1 else ())
        for member in members:
            if lacks[member.name]:
                self.missing[member.name] = lacks[member.name]
            elif not user_backends.same(self.backends.setdefault(member.name, member), member):
                raise UsageError(f"two backends are named {member.name}; rename the module")


def select(words: Sequence[str], wanted: user_backends.ModuleRequest) -> Selection:
    ours = {folded(name): members for name, members in wanted.registry.families.items()}
    selection = Selection()
    if not words:
        every = wanted.registry.every_backend.values()
        selection.add("", [backend for backend in every if not backend.runtime.on_request])
    for word in dict.fromkeys(words):
        if folded(word) in ours:
            selection.add(word, ours[folded(word)])
        else:
            members, notes = user_backends.backends_of(word, wanted)
            selection.add(word, members)
            selection.notes += [note for note in notes if note not in selection.notes]
    if not selection.backends and selection.notes:
        raise UsageError(f"this selection checks nothing. {' '.join(selection.notes)}")
    if not selection.backends:
        raise UsageError(
            f"no backend is installed, so nothing can be checked ({', '.join(selection.missing)}). "
            f"Install some with: pip install {' '.join(dict.fromkeys(sum(selection.missing.values(), ())))}"
        )
    return selection
