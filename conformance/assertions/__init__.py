"""Verdicts on a result that the caller already has."""
