"""The smallest error caught by depth and dtype, and false alarms: python -m benchmarks.formulas.depth"""

import argparse
import copy
import itertools
import time
from collections import Counter
from typing import Any

import numpy as np
import torch

from benchmarks.formulas.deep_models import MODELS, TOKENS, WIDTH, llama
from benchmarks.formulas.false_alarms import DATA
from benchmarks.formulas.honest import Tensor
from conformance.judging.judge import Truth
from conformance.kernels.arguments import outcome_of
from conformance.kernels.depth import smallest_error_caught
from conformance.kernels.expectation import expected_of
from conformance.kernels.reply import too_wide
from conformance.kernels.wording import explanation
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase


def truth_of(model: Any, x: Tensor) -> Truth:
    return expected_of(model, [x], {}, x, "").truth


def judged(truth: Truth, actual: Tensor) -> JudgedCase:
    return JudgedCase.of(truth, outcome_of(actual), Ledger())


def without_a_mask(model: Any) -> Any:
    """Only the middle block lacks it."""
    faulty = copy.deepcopy(model)
    faulty[len(faulty) // 2].is_causal = False
    return faulty


def over_likely(found: JudgedCase) -> tuple[float, float]:
    """The error over the likely error: in root mean square, and at its largest."""
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(found.measured[0].error / found.truth.answers[0].likely)  # type: ignore[union-attr]
    return float(np.sqrt(np.mean(ratios**2))), float(ratios.max())


def sharpness(depths: list[int], dtypes: list[str]) -> None:
    print("| dtype | blocks | smallest error caught | a dropped mask | eager ÷ likely | seconds |")
    for dtype, blocks in itertools.product(dtypes, depths):
        torch.manual_seed(0)
        model = llama(blocks).to(getattr(torch, dtype))
        x, started = torch.randn(2, TOKENS, WIDTH).to(getattr(torch, dtype)), time.process_time()
        truth = truth_of(model, x)
        seconds, share = time.process_time() - started, smallest_error_caught(truth, 0)
        mask = "caught" if judged(truth, without_a_mask(model)(x)).parts else "missed"
        caught, honest = (
            f"{100 * share:g}%" if share else "none",
            over_likely(judged(truth, model(x))),
        )
        print(
            f"| {dtype} | {blocks} | {caught} | {mask} | {honest[0]:.2f} | {seconds:.1f} |",
            flush=True,
        )


def false_alarms(blocks: int, dtypes: list[str], seeds: int, compiles: bool) -> None:
    """The honest kernels are eager, the model in float64, and on request inductor."""
    counts, highest = Counter[str](), np.zeros(2)
    for name, dtype in itertools.product(MODELS, dtypes):
        model = MODELS[name](blocks).to(getattr(torch, dtype))
        torch.compiler.reset()  # Or eager takes over after eight models.
        kernels = {"eager": model, **({"inductor": torch.compile(model)} if compiles else {})}
        for seed, kind in enumerate([*DATA] * seeds):
            torch.manual_seed(seed)
            model.load_state_dict(MODELS[name](blocks).state_dict())
            values = DATA[kind](np.random.default_rng(seed), (TOKENS, WIDTH))
            x = torch.from_numpy(np.array(values, order="C")[None]).to(getattr(torch, dtype))
            truth = truth_of(model, x)
            if too_wide(truth):
                print(f"{name}, {dtype}, {kind}: too wide", flush=True)
            results = {label: kernel(x) for label, kernel in kernels.items()}
            results["float64"] = copy.deepcopy(model).double()(x.double()).to(x.dtype)
            for label, result in results.items():
                found = judged(truth, result)
                counts["wrong" if found.parts else "weak" if too_wide(truth) else "right"] += 1
                highest = np.maximum(highest, over_likely(found))
                if found.parts:
                    print(f"{name}, {dtype}, {kind}, {label}: {explanation(found)[1]}", flush=True)
    print(
        f"{counts['wrong']} false alarms. {counts['right']} results passed, and {counts['weak']} had too "
        f"wide a bound. Error ÷ likely: up to {highest[0]:.2f} in root mean square, "
        f"{highest[1]:.1f} at one element."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", nargs="+", type=int, default=[1, 2, 4, 8, 16])
    parser.add_argument("--dtype", nargs="+", default=["float32", "float16", "bfloat16"])
    parser.add_argument("--false-alarms", type=int, metavar="SEEDS", help="count these instead")
    parser.add_argument("--inductor", action="store_true", help="count them for inductor too")
    given = parser.parse_args()
    with torch.no_grad():
        if given.false_alarms:
            false_alarms(max(given.blocks), given.dtype, given.false_alarms, given.inductor)
        else:
            sharpness(given.blocks, given.dtype)


if __name__ == "__main__":
    main()
