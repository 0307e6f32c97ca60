"""PyTorch's devices, and the passage of tensors to them."""

import torch

from reports.format.setup import CPU


def present() -> list[str]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return [CPU]
    numbered = (f"{accelerator.type}:{index}" for index in range(torch.accelerator.device_count()))
    return [CPU, accelerator.type, *numbered]


def on_device(tensor: torch.Tensor, device: str) -> torch.Tensor:
    """A copy in the same layout. `Tensor.to` would close its gaps."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    memory = tensor.as_strided([count], [1], 0).to(device, copy=True)
    return memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def allow_tf32(allowed: bool) -> None:
    """By default cuDNN's convolutions take TF32, and products do not."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
