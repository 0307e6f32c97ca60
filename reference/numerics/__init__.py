"""How errors arise and travel: formats, answers, and tracked arrays with a rule for each step.

docs/trust/derived-bounds.md gives the method, and tests/reference/test_tracked.py proves the rules.
"""

from reference.numerics.answers import Answer, Bounded, Discrete
from reference.numerics.definition import ByHand, Definition
from reference.numerics.named import Values, read
from reference.numerics.precision import FORMATS, Array, Format, Precision
from reference.numerics.tracked import Tracked

__all__ = [
    "FORMATS",
    "Answer",
    "Array",
    "Bounded",
    "ByHand",
    "Definition",
    "Discrete",
    "Format",
    "Precision",
    "Tracked",
    "Values",
    "read",
]
