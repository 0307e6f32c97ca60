import reference
from conformance.inputs import integers
from conformance.ops.elementwise import unary_op

OP = unary_op(reference.relu, nodes=["Relu"]).with_integers(integers.elementwise)
