from dataclasses import replace

import reference
from conformance.ops.elementwise import unary_op

OP = replace(unary_op(reference.ones_like), arithmetic=False)
