"""Formulas as ops of the catalogue.

opconform run --op examples/my_ops.py
"""

import torch
import torch.nn.functional as F

import opconform


@opconform.op(examples=(torch.randn(8, 256), torch.randn(8, 256)), axes=("rows cols", "rows cols"))
def swiglu(gate, up):
    return F.silu(gate) * up


@opconform.op(examples=(torch.randn(8, 256), torch.randn(256), 1e-6), axes=("rows cols", "cols"))
def scaled_rms_norm(x, weight, eps):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype) * weight
