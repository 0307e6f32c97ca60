import reference
from conformance.inputs.unary import EXPONENTS
from conformance.ops.elementwise import unary_op

OP = unary_op(reference.exp, EXPONENTS, nodes=["Exp"])
