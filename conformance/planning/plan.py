"""Chooses the programs of a run, and groups them into jobs that share their cases."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from conformance.backends.records import Backend, Target
from conformance.core.dtypes import CODES, INTEGERS
from conformance.core.op import Op, Space
from conformance.core.opsets import HOME_OPSET
from conformance.core.seeds import seed_for
from conformance.core.variant import Variant, axis_names
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import PlainDraw
from conformance.planning import covering
from conformance.planning.settings import Settings

_DEAR = 0.4  # Seconds to build, from which a backend runs only some of the variants.
_STATIC_SIZES = (3, 5, 9, 17, 4, 6, 7, 8, 10, 11)


@dataclass(frozen=True)
class Job:
    """One pytest item. `huge` replaces the stream with one reduction past 2²⁴ terms, and
    `stretched` with cases in which each axis in turn is long.
    """

    variant: Variant
    targets: tuple[Target, ...]
    examples: int
    huge: bool = False
    stretched: bool = False

    @property
    def id(self) -> str:
        return self.variant.id + ("-huge" if self.huge else "-stretched" if self.stretched else "")

    @property
    def cost(self) -> float:
        """Rough seconds with a cold cache."""
        cases = 20_000 if self.huge else self.examples
        building = sum(target.backend.cost for target in self.targets)
        return building + cases * (1e-3 + 4e-4 * len(self.targets))


def jobs(settings: Settings) -> list[Job]:
    """Each op's jobs together, the dearest first."""
    return [
        job
        for op in (settings.catalogue.ops[name] for name in settings.ops)
        for job in sorted(
            [*_jobs_of(op, settings), *_integer_jobs(op, settings)], key=lambda job: -job.cost
        )
    ]


def variants(op: Op, settings: Settings) -> list[Variant]:
    """Every pair of values in the first dtype, which most backends support, and every value in each
    other dtype. A dtype that is named explicitly gets every pair too. Each dtype's plainest comes first.
    """
    found: dict[str, Variant] = {}
    for turn, dtype in enumerate(op.dtypes):
        if settings.dtypes and dtype not in settings.dtypes:
            continue
        plainest = _plainest(op, dtype)
        found[plainest.id] = plainest
        full = bool(settings.dtypes) or settings.depth.pairs == "all"
        for space in op.spaces:
            if space.dtypes and dtype not in space.dtypes:
                continue
            space = _with_fresh_values(op, space, settings)
            new = list(_variants_of(op, space, dtype, 2 if turn == 0 or space.dtypes else 1, turn))
            if settings.depth.pairs == "none" and not full:
                new = list(_variants_of(op, space, dtype, 1, turn))[: None if turn == 0 else 0]
            elif full:
                new += _variants_of(op, space, dtype, 2, turn)
            if turn == 0 or full:
                new.append(_static(new[0]))
            found |= {variant.id: variant for variant in new}
    return list(found.values())


def opsets(op: Op, backend: Backend, settings: Settings) -> list[int]:
    """The opsets at which a backend is checked."""
    if settings.opsets:
        return list(settings.opsets)
    source = backend.source
    first, last = source.opsets[0], min(source.opsets[1], settings.newest_opset)
    others: dict[str, Sequence[int]] = {
        "none": (),
        # Many nodes take bfloat16 only at late opsets, and our own graphs are quick to build.
        "changes": op.opsets if source.traces else (*op.opsets, last),
        "usual": (*op.opsets, *source.also_at, last),
        "all": range(first, last + 1),
    }
    wanted = {HOME_OPSET, *others[settings.depth.opsets]}
    return sorted(opset for opset in wanted if first <= opset <= last)


def _jobs_of(op: Op, settings: Settings) -> Iterator[Job]:
    every = variants(op, settings)
    targets: list[list[Target]] = [[] for _ in every]
    for backend in (
        backend
        for backend in settings.backends
        if backend.offers(op.name) and backend.source.has_form(op)
    ):
        for opset in opsets(op, backend, settings) if backend.has_opset else [None]:
            for index in _chosen(every, Target(backend, opset), settings):
                targets[index].append(Target(backend, opset))
    found = [Job(v, tuple(t), settings.examples) for v, t in zip(every, targets, strict=True) if t]
    yield from found
    if not settings.depth.is_short:
        yield from _unbuilt_jobs(op, every, settings)
    if settings.depth.is_deep:
        for job in [job for job in found if _sums_in_float32(job.variant)][:1]:
            home = tuple(t for t in job.targets if t.opset in (None, HOME_OPSET)) or job.targets
            yield Job(job.variant, home, 1, huge=True)


def _integer_jobs(op: Op, settings: Settings) -> Iterator[Job]:
    """Unless they are named, each profile has some dtypes, and only the first meets every opset."""
    if op.integers is None:
        return
    own = replace(op.integers, dtypes=INTEGERS if settings.dtypes else settings.depth.integers)
    backends = tuple(b for b in settings.backends if _takes_integers(b, settings))
    for job in _jobs_of(own, msgspec.structs.replace(settings, backends=backends)):
        anywhere = settings.dtypes or settings.opsets or job.variant.dtype == own.dtypes[0]
        if targets := tuple(t for t in job.targets if anywhere or t.opset in (None, HOME_OPSET)):
            yield replace(job, targets=targets)


def _takes_integers(backend: Backend, settings: Settings) -> bool:
    """A user's module may be written for floats, so it gets integers only where they are named.

    An 8-bit dtype does not ask for them if it can mean the codes of a quantized op of that module.
    """
    if not backend.runtime.module:
        return True
    offered = (settings.catalogue.ops[name] for name in settings.ops if backend.offers(name))
    codes = {dtype for op in offered for dtype in op.dtypes if dtype in CODES}
    return any(dtype in INTEGERS and dtype not in codes for dtype in settings.dtypes)


def _unbuilt_jobs(op: Op, every: Sequence[Variant], settings: Settings) -> Iterator[Job]:
    """More for the backends that have nothing to build: the further values in one dtype, and
    stretched cases.

    A kernel module may have a code path for each dtype, so it also gets every pair in each.
    """
    unbuilt = (b for b in settings.backends if not b.runtime.builds and b.source.has_form(op))
    targets = tuple(Target(b) for b in unbuilt if b.offers(op.name))
    if not targets:
        return
    modules = tuple(target for target in targets if target.backend.runtime.module)
    further = _dynamic(op, op.further, 1, settings)
    further = [variant for variant in further if variant.dtype == further[0].dtype]
    paired = _dynamic(op, [*op.spaces, *op.further], 2, settings) if modules else []
    known = {variant.id for variant in every}
    for variant, chosen in [*((v, targets) for v in further), *((v, modules) for v in paired)]:
        if variant.id not in known:
            known.add(variant.id)
            yield Job(variant, chosen, settings.further_examples)
    stretched = covering.cover([(v, _paths(v)) for v in (*every, *further) if _stretches(v)])
    means = _float16_means([*stretched, *_dynamic(op, op.spaces, 2, settings)])
    for variant in {variant.id: variant for variant in (*stretched, *means)}.values():
        yield Job(variant, targets, settings.examples, stretched=True)


def _stretches(variant: Variant) -> bool:
    named = bool(axis_names(variant.inputs))
    # Any input of a user's formula may be 0-d.
    return variant.static is None and named and bool(variant.op.origin or variant.inputs[-1].axes)


def _float16_means(variants: Sequence[Variant]) -> list[Variant]:
    """The first of each kind. Stretched, its sum and its divisor both pass float16's range."""
    found: dict[str, Variant] = {}
    for variant in filter(_stretches, variants):
        reduction = variant.op.reduction(variant.attrs)
        if variant.dtype == "float16" and reduction in ("mean", "batchmean"):
            found.setdefault(reduction, variant)
    return list(found.values())


def _dynamic(op: Op, spaces: Sequence[Space], strength: int, settings: Settings) -> list[Variant]:
    return [
        variant
        for turn, dtype in enumerate(op.dtypes)
        if dtype in (settings.dtypes or op.dtypes)
        for space in spaces
        if dtype in (space.dtypes or op.dtypes)
        for variant in _variants_of(op, space, dtype, strength, turn)
    ]


def _paths(variant: Variant) -> frozenset[Hashable]:
    """What is likely to pick a kernel's loop: the dtype, inputs, free axes and attribute values."""
    inputs = tuple(tensor.name for tensor in variant.inputs)
    return frozenset([variant.dtype, inputs, *axis_names(variant.inputs), *variant.attrs.items()])


def _chosen(every: Sequence[Variant], target: Target, settings: Settings) -> Sequence[int]:
    """The variants that a target runs. Only what is named explicitly, or cheap, gets them all.

    Each gets every dtype's first, so that no cell is unsupported for an unusual attribute alone.
    """
    home = target.opset in (None, HOME_OPSET)
    dear = target.backend.cost >= _DEAR
    if settings.opsets or (home and (not dear or settings.dtypes or settings.depth.is_deep)):
        return range(len(every))
    turn = (target.opset or HOME_OPSET) - HOME_OPSET  # Each opset starts from another variant.
    order = [(index + turn) % len(every) for index in range(len(every))]
    firsts = {variant.dtype: i for i, variant in reversed(list(enumerate(every)))}.values()
    meets = [_meets(variant, every[0].dtype, home) for variant in every]
    met = frozenset[Hashable]().union(*(meets[i] for i in firsts))
    return [*firsts, *covering.cover([(i, meets[i] - met) for i in order])]


def values_met(variant: Variant) -> frozenset[Hashable]:
    """Its attribute values and its set of inputs. Few backends run bfloat16, so there they do not count."""
    values = [*variant.attrs.items(), tuple(t.name for t in variant.inputs)]
    return frozenset(values if variant.dtype != "bfloat16" else ())


def _meets(variant: Variant, first_dtype: str, home: bool) -> frozenset[Hashable]:
    """At the home opset: every pair of attribute value and dtype, and every kind of input. At any
    other: every value and every dtype.
    """
    if not home:
        return values_met(variant) | {variant.dtype}
    values = variant.attrs.items()
    found: list[Hashable] = [variant.dtype, *((variant.dtype, value) for value in values)]
    if variant.dtype != "bfloat16":
        found += [tuple(t.name for t in variant.inputs), *itertools.combinations(values, 2)]
    if variant.dtype == first_dtype:
        found += [
            tuple((t.name, len(t.axes), t.dtype) for t in variant.inputs),
            variant.static is not None,
        ]
    return frozenset(found)


def _variants_of(op: Op, space: Space, dtype: str, strength: int, turn: int) -> Iterator[Variant]:
    factors: list[Sequence[Any]] = [space.shapes, space.index_dtypes, *space.attrs.values()]
    for row in covering.rows(tuple(map(len, factors)), strength, turn):
        shapes, index_dtype, *values = (factor[i] for factor, i in zip(factors, row, strict=True))
        attrs = dict(zip(space.attrs, values, strict=True))
        yield Variant.of(op, dtype, attrs, shapes, dict.fromkeys(shapes, index_dtype))


def _plainest(op: Op, dtype: str) -> Variant:
    """The first of every choice, which is the op's default form."""
    space = next(space for space in op.spaces if dtype in (space.dtypes or op.dtypes))
    attrs = {name: values[0] for name, values in space.attrs.items()}
    return Variant.of(op, dtype, attrs, space.shapes[0], {})


def _static(variant: Variant) -> Variant:
    return replace(variant, static=drawn_case(PlainDraw(variant, _STATIC_SIZES)).sizes(variant))


def _with_fresh_values(op: Op, space: Space, settings: Settings) -> Space:
    if not settings.depth.is_deep:
        return space
    rng = np.random.default_rng(seed_for(settings.seed, op.name))
    fresh: Mapping[str, float] = {
        name: _between(rng, *ends) for name, ends in op.continuous.items()
    }
    attrs = {k: (*v, fresh[k]) if k in fresh else v for k, v in space.attrs.items()}
    return replace(space, attrs=attrs)


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Uniform, or uniform in the exponent where the range spans decades."""
    if low > 0 and high > 20 * low:
        return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.6g}")
    return float(f"{rng.uniform(low, high):.6g}")


def _sums_in_float32(variant: Variant) -> bool:
    sums = variant.op.reduction(variant.attrs) in ("sum", "mean")
    return (
        sums
        and variant.dtype == "float32"
        and not variant.static
        and all(t.axes for t in variant.inputs[:1])
    )
