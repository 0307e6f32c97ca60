"""Ops that formulas and models take, and for which the catalogue draws no cases. Each stands once."""
