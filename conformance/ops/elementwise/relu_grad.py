import reference
from conformance.inputs import regimes
from conformance.ops.elementwise import gradient_op

OP = gradient_op(reference.relu_grad, (*regimes.NOT_NAN, regimes.zeros, regimes.near_smallest))
