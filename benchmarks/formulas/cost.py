"""A verdict's time and memory beside the usual float64 check: python -m benchmarks.formulas.cost"""

import time
import tracemalloc
from collections.abc import Callable

import torch
import torch.nn.functional as F

import opconform
from benchmarks.formulas.honest import Kernel

CASES: dict[str, tuple[Kernel, list[tuple[int, ...]]]] = {
    "matmul, 1024³": (torch.matmul, [(1024, 1024)] * 2),
    "softmax, 512×8192": (lambda x: x.softmax(-1), [(512, 8192)]),
    "layer norm, 1024×4096": (lambda x: F.layer_norm(x, [4096]), [(1024, 4096)]),
    "SwiGLU, 1024×4096": (lambda a, b: F.silu(a) * b, [(1024, 4096)] * 2),
    "attention, 8×512×64": (F.scaled_dot_product_attention, [(8, 512, 64)] * 3),
    "attention, 1×8×512×64": (F.scaled_dot_product_attention, [(1, 8, 512, 64)] * 3),
    "causal attention, 1×2×2048×64": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        [(1, 2, 2048, 64)] * 3,
    ),
}


def least_seconds(work: Callable[[], object], turns: int) -> float:
    found = []
    for _ in range(turns):
        started = time.process_time()
        work()
        found.append(time.process_time() - started)
    return min(found)


def line(formula: Kernel, shapes: list[tuple[int, ...]]) -> str:
    inputs = [torch.randn(shape) for shape in shapes]
    actual = formula(*inputs)

    def usual() -> None:
        expected = formula(*(x.double() for x in inputs))
        torch.testing.assert_close(actual.double(), expected, rtol=1e-2, atol=1e-2)

    def ours() -> None:
        opconform.assert_conforms(formula, actual, *inputs)

    theirs, seconds = least_seconds(usual, 5), least_seconds(ours, 3)
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    tensors = sum(x.nbytes for x in (actual, *inputs))
    speed = f"{seconds:.2f} s, {seconds / theirs:.1f} times the usual {theirs:.3f} s"
    return f"{speed}; memory {peak / tensors:.0f} times the tensors"


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, case in CASES.items():
        print(f"{name}: {line(*case)}", flush=True)
