import reference
from conformance.inputs import integers
from conformance.ops.elementwise import unary_op

OP = unary_op(reference.neg, nodes=["Neg"]).with_integers(integers.elementwise)
