"""What a model declares of an input: a tensor, or a sequence, optional or map of such."""

from typing import Any

import numpy as np
import onnx

from conformance.core.errors import UsageError
from conformance.frontends.onnx.protos import dtype_of

_FIELDS = {"sequence": "elem_type", "optional": "elem_type", "map": "value_type"}


def kind_of(declared: onnx.TypeProto) -> str:
    """Such as "tensor", "sequence", "optional" or "map"."""
    return str(declared.WhichOneof("value")).removesuffix("_type")


def element_of(declared: onnx.TypeProto) -> onnx.TypeProto:
    """The type of what a sequence, an optional or a map holds."""
    kind = kind_of(declared)
    return getattr(getattr(declared, f"{kind}_type"), _FIELDS[kind])


def innermost(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    """The tensor itself, or the tensors that it holds. A map's are single numbers."""
    declared, is_in_map = value.type, False
    while kind_of(declared) in _FIELDS:
        declared, is_in_map = element_of(declared), is_in_map or kind_of(declared) == "map"
    element = declared.tensor_type.elem_type
    if element not in onnx.helper.get_all_tensor_dtypes() or dtype_of(element).kind == "c":
        raise UsageError(
            f"the input {value.name!r} is complex, sparse or of no known type, which cannot be checked"
        )
    if is_in_map:
        return onnx.helper.make_tensor_value_info(value.name, element, ())
    return onnx.helper.make_value_info(value.name, declared)


def element_dtype(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    return dtype_of(innermost(value).type.tensor_type.elem_type)


def is_whole(dtype: np.dtype[Any]) -> bool:
    """By its name, since numpy has no kind for int4."""
    return dtype.name.startswith(("int", "uint", "bool"))
