"""Simulates a model on a device that computes in 16 bits."""
