"""The usual test, for comparison: `torch.testing.assert_close` on normal random inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from benchmarks.hunt import LocalPool, Round
from benchmarks.kernel import Kernel
from conformance.backends.program import Program
from conformance.backends.torch.eager import to_tensor
from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.core.seeds import seed_for
from conformance.core.variant import Variant
from conformance.judging.judge import Truth
from reference.numerics import Array

_LONGEST_AXIS = 64
_MOST_ELEMENTS = 4096


def verdicts(kernels: Sequence[Kernel], every: Sequence[Round], stop: bool) -> list[list[bool]]:
    """For each kernel of one op, whether each case fails. With `stop`, up to its first failure."""
    found: list[list[bool]] = [[] for _ in kernels]
    for program, case in _cases(every):
        live = [
            pair for pair in zip(kernels, found, strict=True) if not (stop and any(pair[1][-1:]))
        ]
        if not live:
            break
        truth = Truth.of(case)
        expected = [rounded(a.value, truth.dtype(i).name) for i, a in enumerate(truth.answers)]
        for kernel, failures in live:
            pool = LocalPool(kernel)
            outcome = pool.run_one(pool.build(program), case.operands)
            failures.append(bool(outcome.fault) or not _close(outcome.outputs, expected))
    return found


def _close(actual: Sequence[Array], expected: Sequence[Array]) -> bool:
    try:
        tensors = ([to_tensor(np.array(array)) for array in side] for side in (actual, expected))
        torch.testing.assert_close(*tensors, equal_nan=True)
    except AssertionError:
        return False
    return True


def _cases(every: Sequence[Round]) -> Iterator[tuple[Program, Case]]:
    """The plan's jobs in its order, each with as many cases as the plan gives it."""
    for round in every:
        variant, rng = round.job.variant, np.random.default_rng(seed_for(round.seed, round.job.id))
        for _ in range(round.job.examples):
            yield Program(variant, round.job.targets[0]), normal_case(variant, rng)


def normal_case(variant: Variant, rng: Generator) -> Case:
    rank = max(1, *(len(tensor.axes) for tensor in variant.inputs))
    longest = min(_LONGEST_AXIS, round(_MOST_ELEMENTS ** (1 / rank)))
    sizes: dict[Any, int] = {}
    for axis in (axis for tensor in variant.inputs for axis in variant.axes(tensor)):
        sizes[axis] = axis if isinstance(axis, int) else int(rng.integers(2, longest + 1))
    x = {
        tensor.name: rng.standard_normal([sizes[axis] for axis in variant.axes(tensor)])
        for tensor in variant.inputs
    }
    x |= _made_valid(variant, x, rng)
    inputs = {tensor.name: rounded(x[tensor.name], tensor.dtype) for tensor in variant.inputs}
    return Case(variant.op, variant.dtype, inputs, variant.attrs)


def _made_valid(variant: Variant, x: dict[str, Array], rng: Generator) -> dict[str, Array]:
    op, attrs = variant.op.name.removesuffix("_grad"), variant.attrs
    weights: dict[str, Array] = {
        name: rng.random(x[name].shape) for name in ("weight", "pos_weight") if name in x
    }
    match op:
        case "kl_div":
            target = _softmax(x["target"])
            return {
                "input": np.log(_softmax(x["input"])),
                "target": np.log(target) if attrs["log_target"] else target,
            }
        case "kl_div_probs":
            return {name: _softmax(x[name]) for name in ("input", "target")}
        case "bce_with_logits":
            return {"target": rng.random(x["target"].shape), **weights}
        case "softmax_cross_entropy":
            return {"labels": _softmax(x["labels"], attrs["axis"])}
        case "cross_entropy" | "nll_loss":
            axis, shape = min(x["input"].ndim - 1, 1), x["target"].shape
            target = rng.integers(x["input"].shape[axis], size=shape)
            return {
                "input": np.log(_softmax(x["input"], axis)) if op == "nll_loss" else x["input"],
                "target": np.where(rng.random(shape) < 0.1, attrs["ignore_index"], target),
                **weights,
            }
        case "nms" | "batched_nms" | "nms_filter":
            count = len(x["boxes"])
            low, sides = rng.uniform(0, 50, (count, 2)), rng.uniform(1, 50, (count, 2))
            centred = attrs.get("center_point_box", op == "nms_filter")
            boxes = np.hstack([low, sides if centred else low + sides])
            return {"boxes": boxes, "idxs": rng.integers(4, size=count)}
        case "roi_align":
            (images, _, h, w), count = x["input"].shape, len(x["rois"])
            corners = np.sort(rng.random((2, count, 2)), 0) * (w, h) / attrs["spatial_scale"]
            return {"rois": np.c_[rng.integers(images, size=count), *corners]}
        case "embedding_bag":
            return _bags(x, attrs["include_last_offset"], rng)
        case "lamb_update":
            return {"v": x["v"] ** 2}
        case "quantized_sigmoid":
            return {"input": rng.integers(256, size=x["input"].shape)}
    return {}


def _bags(x: dict[str, Array], closed: bool, rng: Generator) -> dict[str, Array]:
    indices = rng.integers(len(x["weight"]), size=x["indices"].shape)
    if "offsets" not in x:
        return {"indices": indices}
    offsets = np.sort(rng.integers(indices.size + 1, size=len(x["offsets"])))
    offsets[0] = 0
    if closed:
        offsets[-1] = indices.size
    return {"indices": indices, "offsets": offsets}


def _softmax(x: Array, axis: int = -1) -> Array:
    return np.exp(x) / np.exp(x).sum(axis if x.ndim else None, keepdims=True)
