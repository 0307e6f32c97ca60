from conformance.inputs.unary import unary_op

OP = unary_op("ones_like")
