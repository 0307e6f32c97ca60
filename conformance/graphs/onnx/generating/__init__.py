"""Generates small valid ONNX graphs: a few motifs or their near misses, among random nodes."""

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from conformance.core.dtypes import FLOATS
from conformance.core.errors import UsageError
from conformance.core.opsets import WITH_BFLOAT16
from conformance.core.seeds import seed_for
from conformance.graphs.onnx.generating.builder import Builder, Tensor, require
from conformance.graphs.onnx.generating.draws import T
from conformance.graphs.onnx.generating.finishing import MOST_NODES, finished, share
from conformance.graphs.onnx.generating.motifs import EVERY_MOTIF
from conformance.graphs.onnx.generating.mutations import mutating
from conformance.graphs.onnx.generating.notation import Motif
from conformance.graphs.onnx.generating.recipes import any_op, op
from conformance.graphs.trials import Expectation, Wanted

# How often each comes up. Any other has the weight 1.
_OPSETS = {11: 2, 12: 2, 13: 6, 14: 3, 15: 2, 16: 2, 17: 8, 18: 10, 19: 2, 20: 6, 21: 5, 23: 2}
_REALS = {"float32": 82, "float16": 10, "float64": 7, "bfloat16": 1}
_OTHERS = {"int64": 16, "int32": 12, "uint8": 2, "int8": 2, "bool": 3}
_MOTIFS_OF_A_GRAPH, _LONG_MOTIF, _ENOUGH_NODES = 5, 5, 11
_TRIES_OF_A_MOTIF, _TRIES_OF_A_HAND, _TRIES_OF_A_GRAPH = 4, 3, 2000
_KEEPING_THE_SHAPE = ("Neg", "Neg", "Identity", "Add", "Mul", "Abs", "Relu", "Tanh", "Not")

Grower = Callable[[Builder, Sequence[str], int], None]


def generated(seed: int, number: int, wanted: Wanted) -> Expectation:
    """Motifs are dealt from a shuffled deck, so that any few hundred graphs in a row have them all.

    The dtypes that are wanted take turns.
    """
    turn, which = divmod(number, len(wanted.dtypes) or 1)
    wanted = replace(wanted, dtypes=tuple(wanted.dtypes[which : which + 1]))
    deck, first = _deck(seed, *wanted.dtypes), turn * _MOTIFS_OF_A_GRAPH
    hand = [deck[(first + at) % len(deck)] for at in range(_MOTIFS_OF_A_GRAPH)]
    hand.sort(key=lambda motif: (not motif.opsets, motif.length <= _LONG_MOTIF))

    def grow(g: Builder, dtypes: Sequence[str], tries: int) -> None:
        played = hand if tries < _TRIES_OF_A_HAND else g.random.sample(deck, len(hand))
        for motif in played[: 1 if g.chance(0.04) else None]:
            if not g.nodes or len(g.nodes) + motif.length <= _ENOUGH_NODES:
                _embed(g, motif, dtypes)
        if len(g.nodes) < 2 or (len(g.nodes) < 7 and g.chance(0.5)):
            _chain(g, dtypes)
        share(g)

    return _first_sound(grow, seed, number, _narrowed(wanted, hand))


def plain_chain(seed: int, number: int, wanted: Wanted) -> Expectation:
    """Random nodes in a row, with no motif: the baseline that detection is measured against."""
    return _first_sound(lambda g, dtypes, _: _chain(g, dtypes), seed, number, wanted)


def from_motif(motif: Motif, seed: int, number: int, wanted: Wanted) -> Expectation:
    """With that motif alone, to see whether it meets a rewrite."""
    wanted = _narrowed(wanted, [motif])
    return _first_sound(lambda g, dtypes, _: _embed(g, motif, dtypes), seed, number, wanted)


def _narrowed(wanted: Wanted, hand: Sequence[Motif]) -> Wanted:
    for motif in hand:
        oldest = WITH_BFLOAT16 * ("bfloat16" in wanted.dtypes)
        if opsets := [each for each in wanted.opsets if each in motif.opsets and each >= oldest]:
            wanted = replace(wanted, opsets=opsets)
    return wanted


@functools.lru_cache(maxsize=32)
def _deck(seed: int, dtype: str = "") -> list[Motif]:
    fitting = [motif for motif in EVERY_MOTIF if not dtype or dtype in motif.dtypes]
    deck = [motif for motif in fitting for _ in range(motif.weight)]
    return random.Random(seed_for(seed, "motifs")).sample(deck, len(deck))


def _first_sound(grow: Grower, seed: int, number: int, wanted: Wanted) -> Expectation:
    for tries in range(_TRIES_OF_A_GRAPH):
        g, dtypes = _started(seed_for(seed, f"graph {number} {tries}"), wanted)
        with np.errstate(all="ignore"), g.attempt():
            grow(g, dtypes, tries)
            found = finished(g, wanted.precision)
            require(not wanted.dtypes or found.case.dtype in wanted.dtypes)
            return found
    raise UsageError(f"no graph of {', '.join(wanted.dtypes)} is valid at these opsets")


def _started(seed: int, wanted: Wanted) -> tuple[Builder, list[str]]:
    """With the dtypes that its inputs may have, of which at most one is real.

    No older opset has bfloat16, so that takes the first that has it if none such is wanted.
    """
    draw = random.Random(seed + 1)
    named = wanted.dtypes or [*_REALS, *_OTHERS, "uint32", "int16"]
    reals = [each for each in named if each in FLOATS]
    recent = [each for each in wanted.opsets if each >= WITH_BFLOAT16]
    reals = [each for each in reals if each != "bfloat16" or recent] or reals
    real = [_weighted(draw, reals, _REALS)] if reals else []
    opsets = recent or [WITH_BFLOAT16] if real == ["bfloat16"] else wanted.opsets
    opset = _weighted(draw, opsets, _OPSETS)
    needs_kernels = real != ["bfloat16"] and draw.random() < 0.98
    g = Builder(seed, opset, wanted.precision, needs_kernels)
    return g, real + [each for each in named if each not in FLOATS]


def _weighted(draw: random.Random, options: Sequence[T], weights: dict[T, int]) -> T:
    return draw.choices(options, [weights.get(each, 1) for each in options])[0]


def _dtype(g: Builder, dtypes: Sequence[str]) -> str:
    return _weighted(g.random, dtypes, dict.fromkeys(FLOATS, 100) | _OTHERS)


def _chain(g: Builder, dtypes: Sequence[str]) -> None:
    x = g.input(g.data(g.shape(g.pick(0, 1, 2, 2, 2, 3, 3, 4, 4, 5)), _dtype(g, dtypes)))
    for _ in range(g.between(2, 6)):
        x = any_op(g, x)


def _embed(g: Builder, motif: Motif, dtypes: Sequence[str]) -> None:
    """Adds nothing if the motif does not fit the opset or the dtypes."""
    fitting = [each for each in dtypes if each in motif.dtypes]
    for _ in range(_TRIES_OF_A_MOTIF * bool(fitting)):
        with g.attempt():
            x = _subject(g, motif, fitting)
            with mutating(g, g.random.randrange(motif.length) if g.chance(motif.mutated) else None):
                found = motif.built(g, x)
            if g.chance(0.03):  # A rewrite may name its new tensors after `x`.
                found = motif.built(g, x)
            require(found.is_finite and len(g.nodes) <= MOST_NODES)
            require(not (found.is_flat and motif.mutated) or g.chance(0.5))
            g.wants_dynamic_axes |= motif.dynamic
            if len(g.nodes) < MOST_NODES and (found.is_constant or g.chance(0.17)):
                with g.attempt():
                    _follow(g, found)
            return


def _subject(g: Builder, motif: Motif, dtypes: Sequence[str]) -> Tensor:
    """What a motif is applied to: the latest result, a new input or constant, or a node on one."""
    if motif.shape:
        return g.input(g.data(motif.shape, _dtype(g, dtypes)))
    if g.nodes and g.chance(0.25):
        x = g.tensors[g.nodes[-1].name]
        if x.rank in motif.ranks and x.dtype in dtypes and x.array.size > 3 and not x.is_flat:
            if g.chance(0.5):  # Or the next motif may hide what went wrong in this one.
                g.expose(x)
            return x
    values = g.data(g.shape(g.pick(*motif.ranks)), _dtype(g, dtypes))
    x = g.constant(values) if g.chance(0.06) else g.input(values)
    if g.chance(0.12):
        with g.attempt():
            found = any_op(g, x) if g.chance(0.5) else op(g, g.pick(*_KEEPING_THE_SHAPE), x)
            require(found.rank in motif.ranks and found.dtype in dtypes and not found.is_flat)
            return found
    return x


def _follow(g: Builder, x: Tensor) -> None:
    """Many rewrites leave a graph's last node alone."""
    if x.is_constant:
        kind = "Xor" if x.dtype == "bool" else "Add"
        g.node(kind, g.input(g.data(g.within(x.shape), x.dtype)), x)
    elif g.chance(0.5):
        any_op(g, x)
    else:
        g.node("Not" if x.dtype == "bool" else "Neg", x)
