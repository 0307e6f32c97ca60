"""Runs a job's programs on its cases, then shrinks, blames and describes what diverges."""
