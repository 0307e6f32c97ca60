"""The verdicts on optimisers' rewrites of pretrained models, as they are and with two changes planted."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.conversions import exports
from benchmarks.shipped import minilm
from benchmarks.shipped.tools import inputs_of, made
from benchmarks.timing import comparison_of, measured

_SLIGHTLY = 1.001


def by_onnxslim(original: Path, file: Path) -> None:
    import onnxslim

    onnx.save(onnxslim.slim(onnx.load(original)), file)


def by_onnxruntime(original: Path, file: Path) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(file)
    onnxruntime.InferenceSession(original, options)


def planted(file: Path) -> list[str]:
    """Makes one row of two products' weights 0.1% larger, and gives those nodes."""
    model = onnx.load(file)
    weights = {each.name: each for each in model.graph.initializer if math.prod(each.dims) > 4096}
    kinds = ("MatMul", "Gemm", "Conv")
    products = [n for n in model.graph.node if n.op_type.endswith(kinds) and n.input[1] in weights]
    chosen = [products[len(products) * share // 3] for share in (1, 2)]
    for tensor in (weights[node.input[1]] for node in chosen):
        array = numpy_helper.to_array(tensor).copy()
        array[0] *= np.float32(_SLIGHTLY)
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    onnx.save(model, file)
    return [node.name for node in chosen]


def verdicts(folder: Path) -> Iterator[str]:
    yield "| model | rewritten by | nodes | as it is | matched | seconds | with two changes | seconds |"
    yield "|---" * 8 + "|"
    tools: dict[str, Callable[[Path, Path], None]] = {
        "onnxslim": by_onnxslim,
        "onnxruntime": by_onnxruntime,
    }
    for maker in (minilm.minilm, exports.resnet18, exports.distilgpt2):
        for name, tool in tools.items():
            tool(original := made(maker, folder), file := folder / "rewritten.onnx")
            counts = " → ".join(str(len(onnx.load(each).graph.node)) for each in (original, file))
            cells = [maker.__name__, name, counts, *_checked(file, original, [])]
            changed, _, seconds = _checked(file, original, planted(file))
            yield f"| {' | '.join([*cells, changed, seconds])} |"


def _checked(file: Path, original: Path, changed: list[str]) -> tuple[str, str, str]:
    timing = measured(
        ["check", str(file), "--against", str(original), "--inputs", str(inputs_of(original))]
    )
    found = comparison_of(timing)
    named = f", {len(set(changed) & set(found.parts_at))} named"
    named += f" and {len(set(found.parts_at) - set(changed))} others"
    verdict = f"{found.verdict}{named * bool(changed or found.parts_at)}; exit {timing.results.exit_status}"
    return verdict, f"{found.matched} of {found.tensors}", f"{timing.seconds:.0f}"
