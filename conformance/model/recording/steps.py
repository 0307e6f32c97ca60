"""A model's run in float64, call by call, and the calls at which an exported graph may part from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from conformance.model.recording.fingerprints import Fingerprint
from conformance.model.recording.records import CodePlace


@dataclass(frozen=True)
class ModuleCall:
    """One call of a module, with the fingerprints of its first real input and output, if it has such."""

    place: CodePlace
    taken: Fingerprint
    given: Fingerprint


@dataclass(frozen=True)
class Step:
    """One call of any PyTorch function, after `earlier` calls of that `name` at its place.

    `op` is the catalogue's, if it has one. A call that `writes` in place takes and gives the whole of
    the tensor that it changes, even through a view.
    """

    place: CodePlace
    name: str
    earlier: int
    op: str
    taken: tuple[Fingerprint, ...]
    given: tuple[Fingerprint, ...]
    writes: bool = False


@dataclass(frozen=True)
class RecordedRun:
    """Both are in the order in which they return, so the innermost modules come first."""

    modules: tuple[ModuleCall, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Fingerprint, ...]


def first_lacking(run: RecordedRun, graph_has: Callable[[Fingerprint], bool]) -> list[Step]:
    """The calls whose inputs the graph has, and whose result it lacks all the way to an output.

    A result that was only folded into the next, as a convolution's into its batch norm, does not count.
    """
    made = {each for step in run.steps for each in step.given if each not in step.taken}
    lost, found = {each for each in run.outputs if not graph_has(each)}, []
    for step in reversed(run.steps):
        if not lost.isdisjoint(step.given):
            earlier = {each for each in step.taken if each in made and not graph_has(each)}
            found += [] if earlier else [step]
            lost |= earlier
    return found[::-1]


def by_suspicion(steps: Sequence[Step], first: Sequence[Step]) -> list[Step]:
    """One call for each place: the `first` ones, and then the nearest to them.

    A fingerprint does not see elements change places, and the graph may lack an innocent result that
    it fused with the culprit's. So the culprit may come a little earlier or later.
    """
    order = {step: at for at, step in enumerate(steps)}
    start = order[first[0]] if first else len(steps)
    found: dict[tuple[CodePlace, str], Step] = {}
    for step in (*first, *sorted(steps, key=lambda each: abs(order[each] - start))):
        found.setdefault((step.place, step.name), step)
    return list(found.values())
