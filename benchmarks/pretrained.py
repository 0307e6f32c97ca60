"""Pretrained models for `opconform check`. They need transformers, and come from the Hugging Face hub."""

import os
from typing import Any

import torch

os.environ.setdefault("USE_HUB_KERNELS", "0")  # Only the weights are wanted.
_TEXT = (
    "The keeper climbed the stairs of the lighthouse at dusk, trimmed the wick, and wrote in the log "
    "that the wind had turned to the north and that two fishing boats were still out. "
)
_TOKENS = 128
Built = tuple[torch.nn.Module, Any]


class _Output(torch.nn.Module):  # type: ignore[misc]
    """One output of a model that takes keywords."""

    def __init__(self, model: Any, output: str, names: list[str], **fixed: Any) -> None:
        super().__init__()
        self.model, self.output, self.names, self.fixed = model, output, names, fixed

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, tensors, strict=True)), **self.fixed)[self.output]


def _built(
    kind: str, name: str, output: str, inputs: dict[str, torch.Tensor], **fixed: Any
) -> Built:
    import transformers

    model = getattr(transformers, kind).from_pretrained(name).requires_grad_(False)
    return _Output(model, output, list(inputs), **fixed).eval(), tuple(inputs.values())


def _tokens(name: str) -> dict[str, torch.Tensor]:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    found = tokenizer(_TEXT * 6, truncation=True, max_length=_TOKENS, return_tensors="pt")
    return {key: found[key] for key in ("input_ids", "attention_mask")}


def minilm() -> Built:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return _built("AutoModel", name, "last_hidden_state", _tokens(name))


def distilgpt2() -> Built:
    name = "distilbert/distilgpt2"
    return _built("AutoModelForCausalLM", name, "logits", _tokens(name), use_cache=False)


def t5_small() -> Built:
    inputs = _tokens(name := "google-t5/t5-small")
    inputs["decoder_input_ids"] = torch.nn.functional.pad(inputs["input_ids"][:, :31], (1, 0))
    return _built("AutoModelForSeq2SeqLM", name, "logits", inputs, use_cache=False)


def vit() -> Built:
    image = {"pixel_values": torch.randn(1, 3, 224, 224)}
    return _built("AutoModelForImageClassification", "google/vit-base-patch16-224", "logits", image)


def resnet18() -> Built:
    """timm's weights have the names of torchvision's model."""
    import torchvision
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    model = torchvision.models.resnet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model.eval(), (torch.randn(1, 3, 224, 224),)
