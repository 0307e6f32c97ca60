"""Reads the arguments of `check_kernel`. Each wrong one is a `ValueError` that names the cause."""

import difflib
import functools
import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from conformance.backends.user.calling import located
from conformance.core.case import Case
from conformance.core.layouts import LAYOUTS
from conformance.core.op import Axis, Op
from conformance.frontends.aten.tensors import array_of, tensor_of, tensors_in
from conformance.kernels import probing
from conformance.kernels.arguments import declared_by
from conformance.kernels.drawing import Draw, Draws, poison_like
from conformance.kernels.formula import Formula, _parameter_names, dtype_under_test
from conformance.kernels.kernel_formula import KernelFormula, Passing
from conformance.kernels.lengths import is_whole_number, lengths_allowed
from conformance.kernels.options import CONTIGUOUS, COTANGENT, Options
from conformance.kernels.spec import patterns_for, spec_of

_OTHER_WORDS = {"unaligned": "offset", "channels-last": "channels_last"}


@dataclass(frozen=True)
class KernelCheck:
    """What is to be checked."""

    kernel: Callable[..., Any]
    formula: KernelFormula
    example: Case
    options: Options


@dataclass(frozen=True)
class _Names:
    """The formula's name for each argument, by its position and by the kernel's name for it."""

    known: Mapping[Any, str]

    @staticmethod
    def of(kernel: Any, formula: Formula, count: int, keywords: Iterable[str]) -> "_Names":
        own = _parameter_names(formula.function, count)[:count]
        theirs = dict(zip(_parameter_names(kernel, count), own, strict=False))
        same = {name: name for name in (*own, *keywords, *formula.tensors)}
        return _Names({**theirs, **same, **dict(enumerate(own))})

    def one(self, option: str, key: Any) -> str:
        if (isinstance(key, str) or is_whole_number(key)) and key in self.known:
            return self.known[key]
        names = ", ".join(dict.fromkeys(self.known.values()))
        raise ValueError(f"{option}: {key!r} is not the position or name of an argument: {names}")

    def several(self, option: str, keys: Any) -> tuple[str, ...]:
        each = () if keys is None else keys if isinstance(keys, tuple | list | set) else [keys]
        return tuple(dict.fromkeys(self.one(option, key) for key in each))

    def and_cotangent(self) -> "_Names":
        return _Names({COTANGENT: COTANGENT, **self.known})


def check_of(
    kernel: Any, function: Any, examples: Sequence[Any], said: Mapping[str, Any]
) -> KernelCheck:
    """`said` has each keyword of `check_kernel`."""
    if not callable(kernel):
        raise ValueError(f"the kernel must be a function, not {type(kernel).__name__}")
    _check_scalars(said)
    kwargs = _mapping("kwargs", said["kwargs"], '{"causal": True}')
    if not all(isinstance(key, str) for key in kwargs):
        raise ValueError("kwargs takes the names of arguments as its keys")
    first = Formula(function, examples, kwargs)
    if not first.tensors:
        raise ValueError("give an example of each argument; at least one must be a tensor")
    names = _Names.of(kernel, first, len(examples), kwargs)
    patterns = patterns_for(first, said["axes"], len(Formula(function, examples, {}).tensors))
    draws = _draws(names, said["draw"])
    formula = _formula(first, examples, kwargs, names, draws)
    out = _tensors("out", names.several("out", said["out"]), first)
    scratch = _tensors("scratch", names.and_cotangent().several("scratch", said["scratch"]), first)
    formula = _with_buffers(formula, out, scratch)
    op = spec_of(formula, [patterns.get(name) for name in formula.tensors])
    arrays = formula.arrays()
    example = Case(op, dtype_under_test([*arrays.values()]), arrays, {})
    shapes = _drawn_shapes(formula, op, None if said["axes"] is None else patterns)
    options = Options(
        seed=int(said["seed"]),
        declared=declared_by(said["precision"]),
        finite=said["finite"],
        cases=said["cases"],
        sizes=lengths_allowed(said["sizes"], example.sizes(example.variant())),
        layouts=_layouts(names.and_cotangent(), first, said["layouts"]),
        draws=Draws(draws, out, formula.tensors, shapes),
        out=out,
        scratch=scratch,
    )
    _try_drawing(formula, example, options.draws)
    return KernelCheck(_distinct(kernel), formula, example, options)


def _check_scalars(said: Mapping[str, Any]) -> None:
    seed, cases = said["seed"], said["cases"]
    if not is_whole_number(seed) or seed < 0:
        raise ValueError(f"seed takes a whole number from 0 up, not {seed!r}")
    if cases is not None and (not is_whole_number(cases) or cases < 1):
        raise ValueError(f"cases takes a whole number from 1 up, not {cases!r}")
    if not isinstance(said["finite"], bool):
        raise ValueError(f"finite takes True or False, not {said['finite']!r}")
    if not isinstance(said["backward"], bool | None):
        raise ValueError(f"backward takes True, False or None, not {said['backward']!r}")


def _mapping(option: str, given: Any, sample: str) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{option} takes a dict such as {sample}, not {type(given).__name__}")
    return dict(given or {})


def _distinct(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A caller may give one function as both."""
    twin = functools.partial(kernel)
    owner = getattr(kernel, "__self__", None)  # An `autograd.Function` says more than its `apply`.
    name = getattr(owner if isinstance(owner, type) else kernel, "__name__", "the kernel")
    vars(twin).update(__name__=name, __wrapped__=kernel)
    return twin


def _tensors(option: str, names: tuple[str, ...], formula: Formula) -> tuple[str, ...]:
    for name in names:
        if name not in (*formula.tensors, COTANGENT):
            raise ValueError(
                f"{option}: {name} is none of the tensors {', '.join(formula.tensors)}"
            )
    return names


def _draws(names: _Names, given: Any) -> list[Draw]:
    draws: list[Draw] = []
    for key, function in _mapping("draw", given, '{"x": lambda lengths, generator: ...}').items():
        made = names.several("draw", key)
        if not made or set(made) & {name for draw in draws for name in draw.names}:
            raise ValueError(f"draw: {key!r} must name arguments that no other key names")
        if not callable(function):
            raise ValueError(
                f"draw for {', '.join(made)} must be a function of the lengths and a generator, "
                f"not {type(function).__name__}"
            )
        draws.append(Draw(made, function, not _takes(function, 2) and _takes(function, 3)))
    return draws


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


def _formula(
    first: Formula,
    examples: Sequence[Any],
    kwargs: Mapping[str, Any],
    names: _Names,
    draws: Sequence[Draw],
) -> KernelFormula:
    """A drawn number, or list of numbers, is held as a tensor, so that it is part of each case."""
    drawn = {name for draw in draws for name in draw.names} - set(first.tensors)
    plain: dict[str, type] = {}

    def held(name: str, value: Any) -> Any:
        if name not in drawn:
            return value
        each = value if type(value) in (tuple, list) else [value]
        if not all(isinstance(item, numbers.Real) for item in each):
            raise ValueError(
                f"draw makes tensors, numbers and lists of numbers, but {name} is a "
                f"{type(value).__name__}. The tensors are {', '.join(first.tensors)}"
            )
        plain[name] = type(value)
        return tensor_of(np.array(value))

    given = [held(names.known[place], value) for place, value in enumerate(examples)]
    named = {name: held(name, value) for name, value in kwargs.items()}
    return KernelFormula(first.function, given, named, Passing(plain))


def _with_buffers(
    formula: KernelFormula, out: tuple[str, ...], scratch: tuple[str, ...]
) -> KernelFormula:
    if both := set(out) & set(scratch):
        raise ValueError(f"{', '.join(sorted(both))} cannot be both out and scratch")
    tensors = formula.tensors
    for name in out:
        poison = tensor_of(poison_like(array_of(tensors[name])))
        tensors[name] = torch.empty_like(tensors[name]).copy_(poison)
    arguments, passing = formula.arguments(tensors), replace(formula.passing, scratch=scratch)
    formula = KernelFormula(formula.function, *arguments, passing)
    if not out or set(out) <= set((run := probing.on_examples(formula)).written):
        return formula
    if [each.shape for each in tensors_in(run.result)] != [tensors[name].shape for name in out]:
        raise ValueError(
            f"out: the formula must write to {', '.join(out)}, or return just what belongs there"
        )
    return KernelFormula(formula.function, *arguments, replace(passing, copied_to=out))


def _drawn_shapes(
    formula: Formula, op: Op, patterns: Mapping[str, str | None] | None
) -> dict[str, list[Axis | None]]:
    """Once there are `patterns`, an axis that they leave open is the function's to choose."""
    shapes: dict[str, list[Axis | None]] = {}
    for name, tensor in formula.tensors.items():
        axes = op.inputs[name].names(tensor.ndim)
        words = ((patterns or {}).get(name) or "_ " * tensor.ndim).replace(",", " ").split()
        pairs = zip(axes, words, strict=True)
        shapes[name] = [None if patterns and word == "_" else axis for axis, word in pairs]
    return shapes


def _try_drawing(formula: Formula, example: Case, draws: Draws) -> None:
    """At other lengths, a function that fails only leaves them out."""
    if not draws.each:
        return
    probing.on_examples(formula)
    arrays = draws.made(example.inputs, example.sizes(example.variant()), 0)
    try:
        formula.apply(formula.function, formula.tensors_like(arrays))
    except Exception as error:
        raise ValueError(
            f"the formula fails on what draw makes at the examples' lengths: {located(error)}"
        ) from error


def _layouts(names: _Names, formula: Formula, given: Any) -> dict[str, tuple[str, ...]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        return dict.fromkeys(formula.tensors, _layout_names(given))
    return {
        name: _layout_names(words)
        for key, words in given.items()
        for name in _tensors("layouts", names.several("layouts", key), formula)
    }


def _layout_names(given: Any) -> tuple[str, ...]:
    words = given.replace(",", " ").split() if isinstance(given, str) else given
    known = (CONTIGUOUS, *LAYOUTS)
    if not isinstance(words, Iterable):
        raise ValueError(f"layouts takes some of {', '.join(known)}, not {given!r}")
    found = tuple(_OTHER_WORDS.get(str(word), str(word)) for word in words)
    for word in found:
        if word not in known:
            near = "".join(f" Is it {n}?" for n in difflib.get_close_matches(word, known, 1))
            raise ValueError(f"layouts: {word!r} is not one of {', '.join(known)}.{near}")
    return found
