"""all-MiniLM-L6-v2 as it is published, and in the four forms that onnxruntime's tools give it."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.shipped.tools import TEXTS, Inputs, downloaded, made, quantize_static, tokenizer

_MODEL = "Xenova/all-MiniLM-L6-v2"
_TOKENS, _PADDING = 128, 16


def minilm(file: Path) -> Inputs:
    shutil.copyfile(downloaded(_MODEL, "onnx/model.onnx"), file)
    return tokens(TEXTS[0])


def minilm_int8(file: Path) -> Inputs:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(made(minilm, file.parent), file)
    return tokens(TEXTS[0])


def minilm_qdq(file: Path) -> Inputs:
    quantize_static(made(minilm, file.parent), file, [tokens(text) for text in TEXTS])
    return tokens(TEXTS[0])


def minilm_4bit(file: Path) -> Inputs:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    original = str(made(minilm, file.parent))
    quantizer = MatMulNBitsQuantizer(original, block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(file))
    return tokens(TEXTS[0])


def minilm_fused(file: Path) -> Inputs:
    from onnxruntime.transformers.optimizer import optimize_model

    original = str(made(minilm, file.parent))
    optimize_model(original, "bert", num_heads=12, hidden_size=384).save_model_to_file(str(file))
    return tokens(TEXTS[0])


def tokens(text: str) -> Inputs:
    words = tokenizer(_MODEL)
    words.enable_truncation(_TOKENS - _PADDING)
    words.enable_padding(length=_TOKENS)
    found = words.encode(text * 8)
    rows = {
        "input_ids": found.ids,
        "attention_mask": found.attention_mask,
        "token_type_ids": found.type_ids,
    }
    return {name: np.array([row], np.int64) for name, row in rows.items()}
