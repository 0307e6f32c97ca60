"""A model's inputs, from the user's file or generated from the graph.

A tensor is an array, of `str` objects for strings and of an `ml_dtypes` type for a narrow one. A
sequence is a list, a map is a dict, and an optional is None or its value.
"""

from conformance.model.inputs.generating import generated_inputs
from conformance.model.inputs.given import accepted, read_inputs, taking

__all__ = ["accepted", "generated_inputs", "read_inputs", "taking"]
