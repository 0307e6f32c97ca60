"""Counts how often each optimiser's rewrites fire on generated graphs, and lists those that never do."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchmarks.graphs.out_of_reach import OUT_OF_REACH
from conformance.backends.program import Blueprint
from conformance.backends.records import Backend
from conformance.backends.registry import ORT, REGISTRY
from conformance.backends.stages import StageError
from conformance.core.graph_case import ONNX_GRAPH
from conformance.core.opsets import OLDEST
from conformance.graphs.trials import Wanted, language_of
from conformance.workers.pool import Pool
from reports.format.graphs import GRAPH_OP

OPTIMISERS = {
    name: backend
    for name, backend in REGISTRY.every_backend.items()
    if backend.runtime.names_rewrites and not backend.source.traces
}


@dataclass
class Reach:
    """`lost` has the numbers of the graphs on which the optimiser crashed or hung."""

    backend: Backend
    rewrites: Sequence[str]
    fired: Counter[str] = field(default_factory=Counter)
    lost: list[int] = field(default_factory=list)

    @property
    def reasons(self) -> dict[str, str]:
        """Why each of those that are left out of the count is so."""
        stated = OUT_OF_REACH[self.backend.name]
        return {name: why for why in stated for name in stated[why] if name in self.rewrites}

    @property
    def reachable(self) -> list[str]:
        return [name for name in self.rewrites if name not in self.reasons]

    @property
    def missed(self) -> list[str]:
        return [name for name in self.reachable if not self.fired[name]]

    def __str__(self) -> str:
        reached = len(self.reachable) - len(self.missed)
        return (
            f"{self.backend.name}: {reached} reached of {len(self.reachable)} reachable,"
            f" of {len(self.rewrites)} in all."
        ) + f" It crashed or hung on the graphs {self.lost}." * bool(self.lost)

    def lines(self) -> Iterator[str]:
        for name in sorted(self.reachable, key=lambda name: -self.fired[name]):
            yield f"{self.fired[name] or 'never':>7}  {name}"
        for name, why in self.reasons.items():
            yield f"{'-':>7}  {name}: {why}" + f" (named {self.fired[name]} times)" * (
                name in self.fired
            )


def measure(backends: Sequence[Backend], graphs: int, seed: int) -> list[Reach]:
    with Pool() as pool:
        newest = pool.call(ORT.worker_name, f"{ORT.code}:newest_opset")
        wanted = Wanted(tuple(range(OLDEST, newest + 1)))
        found = [Reach(b, pool.attempt(b, f"{b.runtime.code}:rewrites")) for b in backends]
        for number in range(graphs):
            graph = language_of(ONNX_GRAPH).generated(seed, number, wanted)
            given = Blueprint(GRAPH_OP, graph.case.dtype, graph.case.opset), graph.program
            for each in found:
                function = f"{each.backend.runtime.code}:fired"
                try:
                    each.fired.update(pool.attempt(each.backend, function, *given))
                except StageError:
                    each.lost.append(number)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", nargs="+", choices=OPTIMISERS, default=[*OPTIMISERS])
    given = parser.parse_args()
    backends = [OPTIMISERS[name] for name in given.backend]
    if lacking := [name for backend in backends for name in backend.lacks]:
        parser.error(f"not installed: {', '.join(lacking)}")
    found = measure(backends, given.graphs, given.seed)
    for each in found:
        print(each.backend.name, *each.lines(), "", sep="\n")
    print(f"On {given.graphs:,} graphs of seed {given.seed}:", *found, sep="\n")


if __name__ == "__main__":
    main()
