"""PyTorch's switches for the shortcuts that its GPU libraries may take."""

import contextlib
from collections.abc import Iterator

import torch


def allow_only(declared: str) -> None:
    """cuDNN cannot be told to leave out Winograd's and Fourier's methods, so it is off without them."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    matmul.allow_tf32 = cudnn.allow_tf32 = "tf32" in declared
    matmul.allow_fp16_reduced_precision_reduction = "split-k" in declared
    matmul.allow_bf16_reduced_precision_reduction = "split-k" in declared
    matmul.allow_fp16_accumulation = "float16-accumulation" in declared
    cudnn.enabled = "fast-convolution" in declared


@contextlib.contextmanager
def without_default_shortcuts(declared: str) -> Iterator[None]:
    """In a user's process. What is off by default is on only if they chose so, and stays."""
    matmul = torch.backends.cuda.matmul
    switches = [
        (matmul, "allow_fp16_reduced_precision_reduction", "split-k"),
        (matmul, "allow_bf16_reduced_precision_reduction", "split-k"),
    ]
    if not torch.backends.flags_frozen():  # As PyTorch's own test utilities leave them.
        switches.append((torch.backends.cudnn, "enabled", "fast-convolution"))
    with contextlib.ExitStack() as stack:
        for holder, name, declaration in switches:
            if declaration not in declared and getattr(holder, name):
                setattr(holder, name, False)
                stack.callback(setattr, holder, name, True)
        yield
