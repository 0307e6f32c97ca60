"""Where a run's programs ran, and at what declared precision."""

import msgspec

CPU_PROVIDER, CPU = "CPUExecutionProvider", "cpu"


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
        """CUDA's provider takes TF32 unless it is told not to."""
        tf32 = {"use_tf32": str(int(self.has_tf32))}
        return (tf32 if self.provider == "CUDAExecutionProvider" else {}) | dict(self.options)

    @property
    def is_cpu(self) -> bool:
        return (self.provider, self.device) == (CPU_PROVIDER, CPU)

    def __str__(self) -> str:
        named = ", ".join(f"{flag[2:]} {value}" for flag, value in self.flags.items())
        return named or "the CPU at full precision"


ON_CPU = Setup()
