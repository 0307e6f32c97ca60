"""onnxruntime's tools, called as their manuals call them, and what the makers of files share."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from reference.numerics import Array

Inputs = Mapping[str, Array]
Maker = Callable[[Path], Inputs]  # It writes the model to that file, and returns inputs for it.
TEXTS = (
    "The keeper climbed the stairs of the lighthouse at dusk, trimmed the wick, and wrote in the log "
    "that the wind had turned to the north and that two fishing boats were still out. ",
    "Fold the flour into the butter, add three eggs, and bake for 40 minutes at 180 degrees. ",
    "Why did the central bank raise its rates twice in March, when prices had already stopped rising? ",
    "A compiler reads a program, checks its types, and writes instructions that the machine can run. ",
)


def made(maker: Maker, folder: Path) -> Path:
    """The model's file, with its inputs beside it. Those are saved last, so they mark it as whole."""
    file = folder / f"{maker.__name__}.onnx"
    if not inputs_of(file).exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(inputs_of(file), allow_pickle=False, **maker(file))
    return file


def inputs_of(file: Path) -> Path:
    return file.with_suffix(".npz")


def downloaded(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(model, name))


def session(file: Path) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(file)


def outputs(running: Any, inputs: Inputs) -> dict[str, Array]:
    names = [each.name for each in running.get_outputs()]
    return dict(zip(names, running.run(names, dict(inputs)), strict=True))


def quantize_static(original: Path, file: Path, samples: Sequence[Inputs], **options: Any) -> None:
    from onnxruntime import quantization

    left = iter(samples)
    reader = SimpleNamespace(get_next=lambda: next(left, None))
    quantization.quantize_static(original, file, reader, **options)


def build(model: str, precision: str, part: str, file: Path, *options: str) -> None:
    """Saves one of the files that onnxruntime-genai's model builder writes for the CPU."""
    import onnx
    from huggingface_hub import snapshot_download

    weights = snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", weights]
        command += ["-o", out, "-c", f"{out}/cache", "-p", precision, "-e", "cpu"]
        # Only the weights are read, so transformers need not fetch kernels.
        variables = {**os.environ, "USE_HUB_KERNELS": "0"}
        subprocess.run(
            [*command, "--extra_options", "hf_token=false", *options],
            env=variables,
            stdout=sys.stderr,
            check=True,
        )
        (data := file.with_suffix(".data")).unlink(missing_ok=True)
        onnx.save(onnx.load(Path(out, part)), file, save_as_external_data=True, location=data.name)


def tokenizer(model: str) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(downloaded(model, "tokenizer.json"))


def stepped(file: Path, first: Inputs, then: Inputs, past: str) -> Inputs:
    """A decoder's inputs for a later step, with the cache that the `first` step leaves."""
    found = outputs(session(file), first)
    cache = {name.replace("present", past): found[name] for name in found if "present" in name}
    return {**first, **cache, **then}
