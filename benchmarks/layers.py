"""`python -m benchmarks.layers [PART...]`: model checks of pretrained models. It needs transformers."""

import argparse
import functools
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from benchmarks import planted, pretrained
from benchmarks.timing import Timing, measured, told

MODELS = ("minilm", "distilgpt2", "t5_small", "vit", "resnet18")
Part = Callable[[Path], Iterator[str]]


def files(folder: Path) -> Iterator[str]:
    for name in MODELS:
        yield f"{name}: {told(_checked(*exported(name, folder)))}"


def published(folder: Path) -> Iterator[str]:
    from huggingface_hub import hf_hub_download

    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    yield f"Xenova/all-MiniLM-L6-v2: {told(_checked(file, '--shape', 'input_ids=1x128'))}"


def exports(folder: Path) -> Iterator[str]:
    for name in MODELS:
        yield f"{name}: {told(_checked(f'{pretrained.__file__}:{name}'))}"


def faults(folder: Path) -> Iterator[str]:
    for name in MODELS:
        file, *inputs = exported(name, folder)
        for chosen in _faults(onnx.load(file, load_external_data=False)):
            backend, variable = f"--backend={planted.__file__}", json.dumps(chosen)
            timing = measured(["check", file, *inputs, backend], OPCONFORM_FAULTS=variable)
            yield f"{name} with {variable}: {told(timing)}"


def float16(folder: Path) -> Iterator[str]:
    for name in MODELS:
        yield f"{name}: {told(_checked(*exported(name, folder), '--dtype', 'float16'))}"


def tvm(folder: Path) -> Iterator[str]:
    for name in ("minilm", "resnet18"):
        yield f"{name}: {told(_checked(*exported(name, folder), '--backend', 'tvm'))}"


def sizes(folder: Path) -> Iterator[str]:
    for depth, width in ((2500, 32), (16, 2048), (144, 2048)):
        file = stack(depth, width, folder)
        yield f"{2 * depth:,} nodes, {4 * depth * width**2 / 2**30:.2f} GB: {told(_checked(file))}"


PARTS: dict[str, Part] = {
    part.__name__: part for part in (files, published, exports, faults, float16, tvm, sizes)
}


@functools.cache
def exported(name: str, folder: Path) -> tuple[str, ...]:
    """The model's file, and the option that gives its inputs."""
    torch.manual_seed(0)
    (module, example), file = getattr(pretrained, name)(), folder / f"{name}.onnx"
    torch.onnx.export(module, example, file, dynamo=True, verbose=False)
    np.savez(inputs := file.with_suffix(".npz"), *(each.numpy() for each in example))
    return str(file), f"--inputs={inputs}"


def _faults(model: onnx.ModelProto) -> Iterator[dict[str, str]]:
    """One in the middle node of each kind that the model has, and then the first and the last at once."""
    kinds = {"epsilon": ["LayerNormalization"], "approximated": ["Gelu"]}
    found = {}
    for fault, own in (kinds | {"0.1% off": ["MatMul", "Conv"]}).items():
        if names := [node.name for node in model.graph.node if node.op_type in own]:
            found[names[len(names) // 2]] = fault
    yield from ({name: fault} for name, fault in found.items())
    first, *_, last = (node.name for node in model.graph.node if node.op_type in ("MatMul", "Conv"))
    yield dict(list(found.items())[:2]) if len(found) > 1 else {first: "0.1% off", last: "0.1% off"}


def stack(depth: int, width: int, folder: Path) -> str:
    """Products and tanh in turn. The weights are written one at a time, as external data."""
    rng, nodes, weights = np.random.default_rng(0), [], []
    for at in range(depth):
        values = rng.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        weights.append(weight := numpy_helper.from_array(values, f"w{at}"))
        (folder / weight.name).write_bytes(weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, weight.name)
        weight.ClearField("raw_data")
        nodes += [
            helper.make_node("MatMul", [f"x{at}", weight.name], [f"y{at}"], f"product_{at}"),
            helper.make_node("Tanh", [f"y{at}"], [f"x{at + 1}"], f"tanh_{at}"),
        ]
    ends = ([helper.make_tensor_value_info(f"x{at}", 1, [16, width])] for at in (0, depth))
    graph, imports = (
        helper.make_graph(nodes, "stack", *ends, weights),
        [helper.make_opsetid("", 20)],
    )
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=9), folder / "stack.onnx")
    return str(folder / "stack.onnx")


def _checked(*arguments: str) -> Timing:
    return measured(["check", *arguments])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.layers", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)"
    )
    names = parser.parse_args(arguments).parts or list(PARTS)
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            for line in PARTS[name](Path(folder)):
                print(f"{name}, {line}", flush=True)


if __name__ == "__main__":
    main()
