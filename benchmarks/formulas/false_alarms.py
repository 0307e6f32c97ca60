"""Counts false alarms on correct kernels: python -m benchmarks.formulas.false_alarms"""

import argparse
import itertools
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from benchmarks.formulas.honest import FORMULAS, KERNELS, Tensor
from conformance.kernels.arguments import outcome_of
from conformance.kernels.domain import are_defined
from conformance.kernels.expectation import expected_of
from conformance.kernels.wording import explanation
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reference.numerics.long_sums import LONG

_Data = Callable[[np.random.Generator, tuple[int, int]], Any]
_LOOPS = ("welford", "lanes", "fused", "online")  # A turn of Python for each element.


def _few_values(
    rng: np.random.Generator, shape: tuple[int, int], count: int, noise: float = 0
) -> Any:
    values = np.take_along_axis(
        rng.normal(size=(shape[0], count)), rng.integers(count, size=shape), 1
    )
    return values + noise * rng.normal(size=shape)


def _large_first(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    values = rng.random(shape)
    values[:, 0] = 10 ** rng.uniform(1, 4.5, shape[0])
    return values


DATA: dict[str, _Data] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "constant": lambda rng, shape: _few_values(rng, shape, 1),
    "two values": lambda rng, shape: _few_values(rng, shape, 2),
    "clusters": lambda rng, shape: _few_values(rng, shape, 5, 1e-6),
    "many ties": lambda rng, shape: _few_values(rng, shape, shape[1] // 9 + 1),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape)),
    "falling": lambda rng, shape: -np.sort(-rng.exponential(size=shape)),
    "ramp": lambda rng, shape: np.linspace(0, rng.uniform(0, 9, shape[0]), shape[1]).T,
    "offset": lambda rng, shape: rng.normal(size=shape) + 10 ** rng.uniform(0, 4, (shape[0], 1)),
    "sorted offset": lambda rng, shape: np.sort(rng.normal(size=shape)) + 100,
    "alternating": lambda rng, shape: (
        100 + (-1) ** np.arange(shape[1]) + rng.normal(size=shape) / 9
    ),
    "lognormal": lambda rng, shape: rng.lognormal(0, 2.5, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "large first": _large_first,
}


def inputs_of(
    name: str, data: _Data, rng: np.random.Generator, length: int, elements: int, dtype: Any
) -> list[Tensor]:
    def drawn(rows: int, columns: int = length) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(data(rng, (rows, columns)))).to(dtype)

    rows = max(elements // length, 1)
    if name == "matmul":
        return [drawn(int(rows**0.5)), drawn(int(rows**0.5)).T]
    if name == "attention":
        return [drawn(min(rows, 64), 16)[None], drawn(16).T[None], drawn(16).T[None]]
    return [drawn(rows)]


def results(
    names: list[str], lengths: list[int], dtypes: list[str], seed: int, elements: int
) -> Iterator[tuple[str, JudgedCase]]:
    """Each kernel's result on each kind of data on which the formula is defined."""
    rng = np.random.default_rng(seed)
    for name, length, dtype, kind in itertools.product(names, lengths, dtypes, DATA):
        inputs = inputs_of(name, DATA[kind], rng, length, elements, getattr(torch, dtype))
        truth = expected_of(FORMULAS[name], inputs, {}, FORMULAS[name](*inputs), "").truth
        if not are_defined(truth.answers, ()):
            continue
        for label, kernel in {"PyTorch": FORMULAS[name], **KERNELS[name]}.items():
            if length <= 5000 or label not in _LOOPS:
                with np.errstate(all="ignore"):
                    judged = JudgedCase.of(truth, outcome_of(kernel(*inputs)), Ledger())
                yield f"{name}, {label}, {kind}, {length}, {dtype}", judged


def _is_long_and_sorted(label: str) -> bool:
    """Such a kernel really loses more than the others, and is no longer held to be honest."""
    _, kernel, _, length, _ = label.split(", ")
    return kernel in ("ascending", "largest first") and int(length) > LONG


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formula", nargs="+", default=list(FORMULAS))
    parser.add_argument("--lengths", nargs="+", type=int, default=[3, 17, 64, 500, 4096, 131_072])
    parser.add_argument("--dtype", nargs="+", default=["float32", "float16", "bfloat16", "float64"])
    parser.add_argument("--elements", type=int, default=131_072)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    for label, judged in results(
        given.formula, given.lengths, given.dtype, given.seed, given.elements
    ):
        if judged.parts and _is_long_and_sorted(label):
            counts["sorted"] += 1
            continue
        counts[judged.status] += 1
        if judged.status == "pass":
            counts["rows"] += len(np.atleast_1d(judged.outcome.outputs[0]))
        if judged.parts:
            print(f"{label}: {explanation(judged)[1]}", flush=True)
    print(
        f"{counts['fail']} false alarms. {counts['pass']:,} arrays passed, of {counts['rows']:,} rows; "
        f"{counts['unchecked']:,} more were measured only. {counts['sorted']} long sums were rejected "
        "whose kernel sorts the terms first."
    )


if __name__ == "__main__":
    main()
