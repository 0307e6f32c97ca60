"""SmolLM2 with 4-bit weights and embeddings, in the middle of a text."""

from pathlib import Path

import numpy as np

from benchmarks.shipped.tools import TEXTS, Inputs, build, stepped, tokenizer

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LAYERS, _HEADS, _HEAD_SIZE = 30, 3, 64
_PAST, _NEW = 64, 16


def smollm2(file: Path) -> Inputs:
    build(_MODEL, "int4", "model.onnx", file, "op_types_to_quantize=MatMul/Gather")
    ids = np.array([tokenizer(_MODEL).encode("".join(TEXTS)).ids[: _PAST + _NEW]], np.int64)
    empty = {
        f"past_key_values.{layer}.{part}": np.zeros((1, _HEADS, 0, _HEAD_SIZE), np.float32)
        for layer in range(_LAYERS)
        for part in ("key", "value")
    }
    first = {"input_ids": ids[:, :_PAST], "attention_mask": np.ones_like(ids[:, :_PAST])}
    then = {"input_ids": ids[:, _PAST:], "attention_mask": np.ones_like(ids)}
    return stepped(file, {**first, **empty}, then, "past_key_values")
