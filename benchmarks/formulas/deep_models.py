"""Deep formulas: stacks of blocks, with random weights."""

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.formulas.honest import Tensor

WIDTH, TOKENS = 128, 32


class LlamaBlock(nn.Module):  # type: ignore[misc]
    """RMS norms, causal attention with rotary positions, and a SwiGLU."""

    def __init__(self, width: int = WIDTH, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.is_causal = heads, True
        self.attention_gain, self.mlp_gain = (nn.Parameter(torch.ones(width)) for _ in range(2))
        self.qkv, self.out = nn.Linear(width, 3 * width, False), nn.Linear(width, width, False)
        self.gate_up, self.down = (
            nn.Linear(width, 4 * width, False),
            nn.Linear(2 * width, width, False),
        )

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(_normalised(x) * self.attention_gain)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(
            _rotated(q), _rotated(k), v, is_causal=self.is_causal
        )
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        gate, up = self.gate_up(_normalised(x) * self.mlp_gain).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)


def _normalised(x: Tensor) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def _rotated(x: Tensor) -> Tensor:
    tokens, half = x.shape[-2], x.shape[-1] // 2
    angles = torch.arange(tokens)[:, None] * 1e4 ** -(torch.arange(half) / half)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def llama(blocks: int, width: int = WIDTH) -> nn.Module:
    return nn.Sequential(*(LlamaBlock(width) for _ in range(blocks)))


def encoder(blocks: int, width: int = WIDTH) -> nn.Module:
    """PyTorch's own layers, with the norm last, and a softmax for a result."""
    layers = (
        nn.TransformerEncoderLayer(width, 4, 2 * width, 0, batch_first=True) for _ in range(blocks)
    )
    return nn.Sequential(*layers, nn.Linear(width, width), nn.Softmax(-1)).eval()


def convolutions(blocks: int, width: int = WIDTH) -> nn.Module:
    """The tokens are its channels. It ends at a corner, and has maxima."""
    parts = (
        (
            nn.Conv1d(TOKENS, TOKENS, 3, padding=1),
            nn.GroupNorm(4, TOKENS),
            nn.MaxPool1d(3, 1, 1),
            nn.ReLU(),
        )
        for _ in range(blocks)
    )
    return nn.Sequential(*(layer for part in parts for layer in part))


MODELS = {each.__name__: each for each in (llama, encoder, convolutions)}
