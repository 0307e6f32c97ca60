"""Backends run in worker processes, so that a crash, a hang or log noise stays out of the suite."""
