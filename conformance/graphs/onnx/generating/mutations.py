"""Turns a node of a motif into a near miss, where a rewrite's precondition no longer holds."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from conformance.core.dtypes import rounded, widened
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Settings, Tensor, require
from conformance.graphs.onnx.generating.recipes import op, settings_for
from conformance.graphs.onnx.generating.recipes.elementwise import COMPARISONS

Node = tuple[str, Settings]

_SIBLINGS = (
    ("Add", "Sub"),
    ("Mul", "Div"),
    ("Max", "Min"),
    ("And", "Or", "Xor"),
    COMPARISONS,
    ("Relu", "Abs", "LeakyRelu", "Elu"),
    ("Sigmoid", "Tanh", "Erf", "HardSigmoid"),
    ("Floor", "Ceil", "Round"),
    ("Softmax", "LogSoftmax"),
    ("ArgMax", "ArgMin"),
    ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"),
)
_COMMUTING = ("Add", "Mul", "Max", "Min", "And", "Or", "Xor", "Equal")
BROADCASTING = (*_COMMUTING, *COMPARISONS, "Sub", "Div", "Pow", "Mod", "Sum", "Mean", "Where")
# These hold together with others, or are no matter of choice.
_FIXED = (
    0,
    "outputs",
    "kernel_shape",
    "auto_pad",
    "group",
    "split",
    "num_outputs",
    "scales",
    "sizes",
)
_QUANTIZING = ("QuantizeLinear", "DequantizeLinear")


def _places(settings: Settings, holds: Callable[[Tensor], object]) -> list[int | str]:
    return [key for key, each in settings.items() if isinstance(each, Tensor) and holds(each)]


def _constants(settings: Settings) -> list[int | str]:
    return _places(settings, lambda each: each.is_constant and not each.kind and each.array.size)


def _sibling(g: Builder, kind: str, settings: Settings) -> Node | None:
    others = [each for family in _SIBLINGS if kind in family for each in family if each != kind]
    return (g.pick(*others), settings) if others else None


def _swapped(g: Builder, kind: str, settings: Settings) -> Node | None:
    first = int(kind == "Where")
    if kind in _COMMUTING or kind not in (*BROADCASTING, "Concat") or first + 1 not in settings:
        return None
    return kind, settings | {first: settings[first + 1], first + 1: settings[first]}


def _near(g: Builder, values: Any, is_real: bool) -> Any:
    if not is_real:
        return g.pick(values + 1, values - 1, -values)
    slightly = np.where(values == 0, g.pick(1e-9, 1e-9, -1e-7, 1e-5), values * (1 + 8e-6))
    clearly = np.where(values == 0, 5e-4, values * g.pick(1.0005, 0.995, 1.05))
    return g.pick(slightly, clearly, clearly, -values, values * 2, values + 1, values - 0.5)


def _other_value(g: Builder, kind: str, settings: Settings) -> Node | None:
    """Of all of a constant's elements, or of one that is not its first."""
    places = [
        key
        for key in _constants(settings)
        if settings[key].is_real or (kind in (*BROADCASTING, *_QUANTIZING) and key != 0)
    ]
    if not places or kind in ("BatchNormalization", "Resize", "Dropout"):
        return None
    old = settings[key := g.pick(*places)]
    values = np.array(widened(old.array) if old.is_real else old.array.astype(np.int64))
    new = np.asarray(_near(g, values, old.is_real))
    require(kind not in _QUANTIZING or key != 1 or (new > 0).all())
    if values.size > 1 and g.chance(0.5):
        values.flat[-1] = new.flat[-1]
        new = values
    return kind, settings | {key: g.constant(rounded(new, old.dtype))}


def _other_shape(g: Builder, kind: str, settings: Settings) -> Node | None:
    """A constant gets more axes or elements, which may differ from its first."""
    places, tensors = _constants(settings), [settings[key] for key in _places(settings, bool)]
    if kind not in BROADCASTING or not places:
        return None
    old = settings[key := g.pick(*places)]
    widest = max((each.shape for each in tensors), key=len)
    values = np.full(g.pick(g.beyond, g.beyond, g.within)(widest), old.array.flat[0])
    if values.size > 1 and g.chance(0.4):
        values.flat[1:] = np.abs(g.weights((values.size - 1,), old.dtype))
    return kind, settings | {key: g.constant(values)}


def _not_constant(g: Builder, kind: str, settings: Settings) -> Node | None:
    if not (places := [key for key in _constants(settings) if settings[key].is_finite]):
        return None
    key = g.pick(*places)
    return kind, settings | {key: g.input(settings[key].array)}


def _other_setting(g: Builder, kind: str, settings: Settings) -> Node | None:
    """One setting is drawn anew, which may add it or leave it out."""
    if kind in BROADCASTING or not isinstance(settings.get(0), Tensor):
        return None
    for _ in range(4):
        drawn = settings_for(g, kind, settings[0])
        fixed = (*_FIXED, *("pads", "dilations", "ceil_mode") * ("auto_pad" in settings))
        keys = [
            key
            for key, each in drawn.items()
            if isinstance(key, str) and key not in fixed and _differ(each, settings.get(key))
        ]
        if keys:
            key = g.pick(*keys)
            if key == "pads" and "Pool" in kind:
                require(np.all(np.less(drawn[key] or 0, settings["kernel_shape"] * 2)))
            if kind == "Pad" and {"reflect", "wrap"} & {drawn["mode"], settings.get("mode")}:
                return kind, drawn  # Their pads must be narrower than the axes.
            return kind, settings | {key: drawn[key]}
    return None


def _differ(first: Any, second: Any) -> bool:
    return not np.array_equal(getattr(first, "array", first), getattr(second, "array", second))


def _other_operand(g: Builder, kind: str, settings: Settings) -> Node | None:
    """Where a motif takes a tensor for the second time, it gets another."""
    read = {name for node in g.nodes for name in node.inputs}
    places = _places(settings, lambda x: x.name in read and not x.is_constant and x.is_real)
    if not places:
        return None
    key = g.pick(*places)
    return kind, settings | {key: operands.like(g, settings[key])}


def _interposed(g: Builder, kind: str, settings: Settings) -> Node | None:
    if not (places := _places(settings, lambda each: each.kind)):
        return None
    x = settings[key := g.pick(*places)]
    between = g.pick("Identity", "Identity", "Dropout", "Cast", "Neg", "Relu")
    found = g.node("Cast", x, to=x.dtype) if between == "Cast" else op(g, between, x)
    return kind, settings | {key: found}


_MUTATIONS = {
    _other_value: 5,
    _other_shape: 4,
    _other_setting: 8,
    _swapped: 4,
    _other_operand: 3,
    _sibling: 1.5,
    _not_constant: 0.8,
    _interposed: 0.4,
}


def near_miss(g: Builder, kind: str, settings: Settings) -> Node | None:
    """The node with one thing changed, if it has any to change."""
    alter, g.alter = g.alter, None
    try:
        settings = g.with_tensors(kind, settings)
        chosen = g.random.choices([*_MUTATIONS], [*_MUTATIONS.values()], k=5)
        return next(filter(None, (each(g, kind, settings) for each in chosen)), None)
    finally:
        g.alter = alter


@contextlib.contextmanager
def mutating(g: Builder, first: int | None) -> Iterator[None]:
    """Of the nodes that the block adds, changes one, from that number on. Commuting operands come
    in either order.
    """
    start = len(g.nodes)

    def alter(kind: str, settings: Settings) -> Node:
        nonlocal first
        if kind in _COMMUTING and 1 in settings and g.chance(0.2):
            settings = settings | {0: settings[1], 1: settings[0]}
        if first is None or len(g.nodes) - start < first:
            return kind, settings
        found = near_miss(g, kind, settings)
        first = None if found else first
        return found or (kind, settings)

    g.alter = alter
    try:
        yield
    finally:
        g.alter = None
