"""Pretrained models as the dynamo exporter writes them."""

from pathlib import Path
from typing import Any

from benchmarks.shipped.tools import Inputs


def t5_small(file: Path) -> Inputs:
    return _exported("t5_small", file)


def distilgpt2(file: Path) -> Inputs:
    return _exported("distilgpt2", file, dynamo=False)


def resnet18(file: Path) -> Inputs:
    """With its batch norms, for an optimiser to fold."""
    return _exported("resnet18", file, optimize=False)


def _exported(name: str, file: Path, **options: Any) -> Inputs:
    import torch

    from benchmarks import pretrained

    torch.manual_seed(0)
    module, example = getattr(pretrained, name)()
    names = [f"input_{at}" for at in range(len(example))]
    with torch.no_grad():
        torch.onnx.export(
            module, example, file, input_names=names, external_data=False, verbose=False, **options
        )
    return {name: tensor.numpy() for name, tensor in zip(names, example, strict=True)}
