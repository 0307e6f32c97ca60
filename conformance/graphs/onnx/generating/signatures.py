"""What a kind of node takes at an opset, and for which dtypes runtimes have a kernel."""

import functools
from dataclasses import dataclass

import onnx

_SPELLINGS = {"float": "float32", "double": "float64"}
_MOVES = """Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Concat Split Slice Gather
GatherElements GatherND ScatterND ScatterElements Shape Size Cast CastLike ConstantOfShape"""
_WHOLE = f"""{_MOVES} BitwiseAnd BitwiseOr BitwiseXor BitwiseNot Abs Sign Mod Add Sub Mul Div Tile
Equal Less Greater LessOrEqual GreaterOrEqual BitShift DequantizeLinear"""
_CODES = f"""{_WHOLE} MatMulInteger ConvInteger QLinearMatMul QLinearConv Clip Neg Relu Pad MaxPool
ReduceMax ReduceMin Max Min Where ArgMax ArgMin TopK"""
# As in onnxruntime's CPU provider, which declines a whole graph for one node.
_ONLY_FOR = {
    "bfloat16": _MOVES,
    **dict.fromkeys(("int8", "uint8"), _CODES),
    **dict.fromkeys(("int16", "uint16"), _WHOLE),
    **dict.fromkeys(("uint32", "uint64"), f"{_WHOLE} Clip Max Min MatMul Pad"),
}
_NOT_FOR = {
    "float64": """Conv ConvTranspose AveragePool GlobalAveragePool GlobalMaxPool LpPool GlobalLpPool
        Erf Gelu Elu Selu Celu LeakyRelu HardSigmoid HardSwish Softplus Softsign Mish Tan Asin Acos
        Atan Sinh Cosh Asinh Acosh Atanh ThresholdedRelu InstanceNormalization LRN Resize Hardmax
        PRelu Mean GroupNormalization""",
    "int64": "Relu Gemm PRelu Resize Erf DepthToSpace SpaceToDepth",
    "int32": "Gemm PRelu Resize Erf DepthToSpace SpaceToDepth",
    "bool": "Where Resize DepthToSpace SpaceToDepth",
}


@dataclass(frozen=True)
class Signature:
    """`places` has each input's position by its name in lower case, and `variables` its type's name."""

    schema: onnx.defs.OpSchema
    attributes: frozenset[str]
    places: dict[str, int]
    variables: tuple[str, ...]
    allowed: tuple[frozenset[str], ...]

    def variable(self, at: int) -> str:
        return self.variables[min(at, len(self.variables) - 1)]

    def dtypes(self, at: int) -> frozenset[str]:
        return self.allowed[min(at, len(self.allowed) - 1)]


@functools.cache
def signature_of(kind: str, opset: int) -> Signature | None:
    if not onnx.defs.has(kind, opset) or (schema := onnx.defs.get_schema(kind, opset)).deprecated:
        return None
    names = [[each[len("tensor(") : -1] for each in taken.types] for taken in schema.inputs]
    return Signature(
        schema,
        frozenset(schema.attributes),
        {each.name.lower(): at for at, each in enumerate(schema.inputs)},
        tuple(each.type_str for each in schema.inputs),
        tuple(frozenset(_SPELLINGS.get(name, name) for name in each) for each in names),
    )


@functools.cache
def has_kernel(kind: str, dtype: str) -> bool:
    if dtype in _ONLY_FOR:
        return kind in _ONLY_FOR[dtype].split()
    return kind not in _NOT_FOR.get(dtype, "").split()
