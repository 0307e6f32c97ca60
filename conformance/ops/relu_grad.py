from conformance.inputs import regimes
from conformance.inputs.unary import gradient_op

OP = gradient_op("relu_grad", (*regimes.NOT_NAN, regimes.zeros, regimes.near_smallest))
