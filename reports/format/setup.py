"""Where a run's programs ran, and at what declared precision."""

import msgspec

CPU_PROVIDER, CPU = "CPUExecutionProvider", "cpu"
CUDA_PROVIDER = "CUDAExecutionProvider"


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """onnxruntime's `provider` with its `options`, and PyTorch's `device`."""

    provider: str = CPU_PROVIDER
    options: tuple[tuple[str, str], ...] = ()
    device: str = CPU
    precision: str = ""

    @property
    def has_tf32(self) -> bool:
        return "tf32" in self.precision

    @property
    def flags(self) -> dict[str, str]:
        """What asks for it on a command line. The defaults need nothing."""
        options = ",".join(map("=".join, self.options))
        provider = f"{self.provider}:{options}" if options else self.provider
        every = {"--provider": provider, "--device": self.device, "--precision": self.precision}
        return {
            flag: value for flag, value in every.items() if value not in (CPU_PROVIDER, CPU, "")
        }

    @property
    def provider_options(self) -> dict[str, str]:
        """CUDA's provider takes TF32, and any of cuDNN's methods, unless it is told not to."""
        if self.provider != CUDA_PROVIDER:
            return dict(self.options)
        method = (
            {} if "fast-convolution" in self.precision else {"cudnn_conv_algo_search": "DEFAULT"}
        )
        return {"use_tf32": str(int(self.has_tf32)), **method, **dict(self.options)}

    @property
    def is_on_cuda(self) -> bool:
        """Whether the provider needs CUDA's libraries."""
        return self.provider == CUDA_PROVIDER or "tensorrt" in self.provider.lower()

    @property
    def provider_environment(self) -> dict[str, str]:
        """The switches that a provider has no option for. It reads them once in a process."""
        if self.provider == CUDA_PROVIDER:
            # Its first bit lets float16 accumulate, and its second forbids split-K sums in it.
            bits = ("float16-accumulation" in self.precision) + 2 * (
                "split-k" not in self.precision
            )
            return {"ORT_CUDA_GEMM_OPTIONS": str(bits)}
        return {"NVIDIA_TF32_OVERRIDE": "0"} if self.is_on_cuda and not self.has_tf32 else {}

    @property
    def is_cpu(self) -> bool:
        return (self.provider, self.device) == (CPU_PROVIDER, CPU)

    def __str__(self) -> str:
        named = ", ".join(f"{flag[2:]} {value}" for flag, value in self.flags.items())
        return named or "the CPU at full precision"


ON_CPU = Setup()
