import reference
from conformance.inputs.unary import EXPONENTS
from conformance.ops.elementwise import gradient_op

OP = gradient_op(reference.exp_grad, EXPONENTS)
