import reference
from conformance.ops.elementwise import unary_op

OP = unary_op(reference.neg, nodes=["Neg"])
