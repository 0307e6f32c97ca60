"""Precisions, answers, and how errors pass through sums and products."""

from reference.bounds.answers import Answer, Bounded, Discrete
from reference.bounds.definition import Definition
from reference.bounds.precision import FORMATS, Array, Format, Precision

__all__ = ["FORMATS", "Answer", "Array", "Bounded", "Definition", "Discrete", "Format", "Precision"]
