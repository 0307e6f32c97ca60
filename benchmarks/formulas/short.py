"""The smallest error caught in short formulas, and false alarms: python -m benchmarks.formulas.short"""

import argparse
import copy
import itertools
from collections import Counter
from typing import Any

import numpy as np
import torch

from benchmarks.formulas.depth import judged, truth_of
from benchmarks.formulas.false_alarms import DATA
from benchmarks.formulas.honest import Tensor
from benchmarks.formulas.short_models import SHORT
from conformance.kernels.depth import smallest_error_caught
from conformance.kernels.reply import too_wide
from conformance.kernels.wording import explanation


def with_input(name: str, kind: str, dtype: Any, seed: int = 0) -> tuple[Any, Tensor]:
    torch.manual_seed(seed)
    model, shape = SHORT[name]()
    values = DATA[kind](np.random.default_rng(seed), (shape[0], int(np.prod(shape[1:]))))
    return model.to(dtype), torch.from_numpy(np.array(values, order="C")).reshape(shape).to(dtype)


def sharpness(dtype: Any) -> None:
    print("| formula | normal inputs | uniform inputs |")
    for name in SHORT:
        truths = (truth_of(*with_input(name, kind, dtype)) for kind in ("normal", "uniform"))
        shares = (smallest_error_caught(each, 0) for each in truths)
        cells = (f"{100 * each:g}%" if each else "none" for each in shares)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def false_alarms(dtype: Any, seeds: int) -> None:
    """The honest kernels are eager, and one that is fused, so that it rounds to the dtype only once."""
    counts = Counter[str]()
    for name, (seed, kind) in itertools.product(SHORT, enumerate([*DATA] * seeds)):
        model, x = with_input(name, kind, dtype, seed)
        truth = truth_of(model, x)
        results = {"eager": model(x), "fused": copy.deepcopy(model).float()(x.float()).to(dtype)}
        for label, result in results.items():
            found = judged(truth, result)
            counts["wrong" if found.parts else "weak" if too_wide(truth) else "right"] += 1
            if found.parts:
                print(f"{name}, {kind}, {label}: {explanation(found)[1]}", flush=True)
    print(
        f"{counts['wrong']} false alarms. {counts['right']} results passed, and {counts['weak']} had too "
        "wide a bound."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--false-alarms", type=int, metavar="SEEDS", help="count these instead")
    given = parser.parse_args()
    with torch.no_grad():
        if given.false_alarms:
            false_alarms(getattr(torch, given.dtype), given.false_alarms)
        else:
            sharpness(getattr(torch, given.dtype))


if __name__ == "__main__":
    main()
