from conformance.inputs.unary import EXPONENTS, unary_op

OP = unary_op("exp", EXPONENTS)
