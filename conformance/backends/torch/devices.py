"""PyTorch's devices, and the passage of tensors to them."""

import contextlib
import re
from collections.abc import Iterator

import torch

from conformance.core.outcome import Declined
from reports.format.setup import CPU

# As MPS says of float64 and of an op, and as the dispatcher says of `quantized::sigmoid` on CUDA.
_LACKS = re.compile(
    r"doesn't support float64|'[^']+' is not currently implemented for the MPS device"
    r"|Could not run '[^']+' with arguments from the '\w+' backend"
)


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


@contextlib.contextmanager
def declining_what_it_lacks(device: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, RuntimeError) as error:
        if found := _LACKS.search(str(error)):
            raise Declined(f"on {device}: {found[0]}") from None
        raise
