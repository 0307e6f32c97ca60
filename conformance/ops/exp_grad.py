from conformance.inputs.unary import EXPONENTS, gradient_op

OP = gradient_op("exp_grad", EXPONENTS)
