"""Errors of a GPU, told from their messages, since each framework raises a type of its own."""

import re

# After one of these, CUDA fails every further call of the process.
_LASTING = re.compile(
    r"illegal (memory access|address|instruction)|misaligned address|device-side assert"
    r"|unspecified launch failure|launch timed out|hardware stack error|invalid program counter"
    r"|uncorrectable ECC|CU(BLAS|DNN)_STATUS_EXECUTION_FAILED"
)
# A library may report a lasting error as a failure of its own.
_ANY = re.compile(r"(CUDA|HIP|CUBLAS|CUDNN) (error|failure)|Error \[(CUDA|HIP)\]", re.IGNORECASE)


def is_lasting(message: str) -> bool:
    return bool(_LASTING.search(message))


def may_last(message: str) -> bool:
    return is_lasting(message) or bool(_ANY.search(message))
