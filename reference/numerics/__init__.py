"""How errors arise and travel: formats, answers, and tracked arrays with a rule for each step.

docs/trust/derived-bounds.md gives the method, and tests/reference/test_tracked.py proves the rules.
"""

from reference.numerics.answers import Answer, Bounded, Discrete
from reference.numerics.definition import ByHand, Definition
from reference.numerics.precision import FORMATS, Array, Format, Precision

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
]
