"""What a conversion did to each region, and which of the original's nodes must be kept to undo that.

A quantizer rounds a tensor if any node that it converts takes or gives it, and then for all of its readers.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from conformance.core.dtypes import is_float
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import Rounding
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.regions import Region, regions_of
from conformance.model.simulation.switching import Owners
from reports.format.grouping import grouped

_OF_TWO_OPERANDS = {"Add", "Sub", "Mul", "Div", "Pow", "MatMul", "Gemm", "Conv"}
_QUANTIZED_ANEW = {"Conv", "ConvTranspose", "Gemm", "QLinearConv", "QGemm"}


@dataclass(frozen=True, eq=False)
class Conversion:
    """The `alignments` are those of one pair of graphs, on each set of inputs."""

    alignments: Sequence[Alignment]

    @property
    def pair(self) -> Pair:
        return self.alignments[0].pair

    @cached_property
    def regions(self) -> list[Region]:
        return [*regions_of(self.alignments)]

    @cached_property
    def owners(self) -> dict[Region, Owners]:
        """Of each region that loses something."""
        found = {region: self._owners_of(region) for region in self.regions if self.lossy(region)}
        return {region: owners for region, owners in found.items() if owners}

    def lossy(self, region: Region) -> list[str]:
        """Its coarse constants, and its rounded tensors. A format that the original has too is no loss."""
        graph = self.pair.converted.graph
        own = (n for at in region.nodes for n in (*graph.reads[at], graph.nodes[at].output[0]))
        rounded = {graph.nodes[at].output[0] for at in region.nodes if self._rounding(at)}
        return [name for name in dict.fromkeys(own) if name in rounded or name in self.coarse]

    @cached_property
    def coarse(self) -> set[str]:
        """The constants that are coarse, or made of such."""
        converted, own = self.pair.converted, self.pair.original.formats
        weights = {name for name, format in converted.coarse.items() if format not in own}
        return self._with_what_is_made_of(weights, lambda at: bool(self._rounding(at)))

    @cached_property
    def loose(self) -> set[str]:
        return self._with_what_is_made_of(self.coarse & self.pair.restored.loose, lambda at: False)

    def _with_what_is_made_of(self, weights: set[str], rounds: Callable[[int], bool]) -> set[str]:
        converted, found = self.pair.converted, set(weights)
        for at, node in enumerate(converted.graph.nodes):
            follows = rounds(at) or not found.isdisjoint(converted.graph.reads[at])
            if follows and not converted.varies[at] and node.op_type != "Shape":
                found.update(node.output)
        return found

    def _rounding(self, at: int) -> Rounding | None:
        found = self.pair.converted.rounding(at)
        return found if found and found.format not in self.pair.original.formats else None

    def is_rounding(self, region: Region) -> bool:
        return all(self.pair.converted.rounding(at) for at in region.nodes)

    def _owners_of(self, region: Region) -> Owners:
        if not self.is_rounding(region):
            sharing = (each for name in self.lossy(region) for each in self._taking[name])
            return self._names(sharing)
        near = [*self._before(region), *self._after(region)]
        if converted := [each for each in near if self._is_converted(each)]:
            return self._names(converted)
        return self._names(each for each in near if not self._only_carries(each))

    @cached_property
    def _taking(self) -> dict[str, list[Region]]:
        """Nodes that share a converted weight share its loss."""
        return grouped((name, region) for region in self.regions for name in self.lossy(region))

    def enclosing(self, region: Region) -> list[Owners]:
        """onnxruntime's optimiser quantizes the float weights of such a node between two roundings."""
        converted = self.pair.converted
        if not any(converted.origin(at).op_type in _QUANTIZED_ANEW for at in region.nodes):
            return []
        before = (self._writers.get(name) for name in self._takes(region))
        after = (each for name in region.outputs for each in self._readers.get(name, ()))
        sides = [e for e in (*before, *after) if e and e in self.owners and self._is_to_codes(e)]
        return [self.owners[each] for each in sides] if sides[1:] else []

    def _is_to_codes(self, region: Region) -> bool:
        rounding = self._rounding(region.nodes[0])
        return self.is_rounding(region) and bool(rounding and rounding.limits)

    def _names(self, regions: Iterable[Region]) -> Owners:
        """Not those of the moves that lie inside a region, nor of a mask that several have taken in."""
        original, found = self.pair.original, set[str]()
        for region in regions:
            own = [at for at in region.original if original.graph.nodes[at].op_type != "Identity"]
            own = [at for at in own if original.computes[at]] or own
            own = [at for at in own if self._regions_with[at] == 1] or own
            found.update(original.origin(at).name for at in own)
        return frozenset(found)

    @cached_property
    def _regions_with(self) -> Counter[int]:
        return Counter(at for region in self.regions for at in region.original)

    def has_fused(self, names: Owners) -> bool:
        """Whether some of these nodes had become one of another name before it was converted."""
        for region, owners in self.owners.items():
            own = {
                self.pair.converted.origin(at).name.removesuffix("_quant") for at in region.nodes
            }
            is_fused = not self.is_rounding(region) and len(self._names([region])) > 1
            if is_fused and owners <= names and own.isdisjoint(owners):
                return True
        return False

    def _is_converted(self, region: Region) -> bool:
        """Whether it has coarse weights, or else takes and gives only rounded reals."""
        if self.lossy(region):
            return True
        graph = self.pair.converted.graph
        nodes = (graph.nodes[at] for at in region.nodes)
        operands = (n for node in nodes if node.op_type in _OF_TWO_OPERANDS for n in node.input[:2])
        has_fine_weights = any(not self.pair.converted.is_varying(name) for name in operands)
        is_enclosed = all(self._is_rounded(name) for name in self._takes(region)) and all(
            any(map(self.is_rounding, self._readers[name]))
            for name in region.outputs
            if name in self._readers and self._is_real(name)
        )
        return is_enclosed and not (has_fine_weights or self._only_carries(region))

    def _only_carries(self, region: Region) -> bool:
        """Whether it moves codes and leaves their scale alone. A quantizer does that only to a tensor
        which is quantized anyway, but it quantizes what a Split takes.
        """
        converted = self.pair.converted
        if any(converted.origin(at).op_type == "Split" for at in region.nodes):
            return False
        near = [self._writers.get(name) for name in self._takes(region)]
        near += [each for name in region.outputs for each in self._readers.get(name, ())]
        roundings = [
            converted.rounding(each.nodes[-1]) for each in near if each and self.is_rounding(each)
        ]
        limits = {each.limits for each in roundings if each}
        return (
            len(limits) == 1
            and None not in limits
            and not any(converted.computes[at] for at in region.nodes)
        )

    def _is_rounded(self, name: str) -> bool:
        if not (region := self._writers.get(name)) or self.is_rounding(region):
            return region is not None
        return not region.original and all(map(self._is_rounded, self._takes(region)))

    def _before(self, region: Region) -> Iterator[Region]:
        earlier = (self._writers[name] for name in self._takes(region) if name in self._writers)
        return self._working(earlier, self._before)

    def _after(self, region: Region) -> Iterator[Region]:
        later = (each for name in region.outputs for each in self._readers.get(name, ()))
        return self._working(later, self._after)

    def _working(
        self, regions: Iterable[Region], further: Callable[[Region], Iterator[Region]]
    ) -> Iterator[Region]:
        """Past those that the conversion has added."""
        for each in regions:
            yield from (
                [each] if self._names([each]) and not self.is_rounding(each) else further(each)
            )

    def _takes(self, region: Region) -> list[str]:
        """Of the shared reals."""
        graph = self.pair.converted.graph
        read = dict.fromkeys(name for at in region.nodes for name in graph.reads[at])
        own = (n for n in read if n in self._writers or n in graph.inputs)
        return [name for name in own if name not in region.outputs and self._is_real(name)]

    def _is_real(self, name: str) -> bool:
        return is_float(self.alignments[0].tensors[name].dtype)

    @cached_property
    def _writers(self) -> dict[str, Region]:
        return {name: region for region in self.regions for name in region.outputs}

    @cached_property
    def _readers(self) -> dict[str, list[Region]]:
        return grouped((name, region) for region in self.regions for name in self._takes(region))
