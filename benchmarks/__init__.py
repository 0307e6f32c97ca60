"""Measurements of opconform itself. They run from a checkout and are not installed."""
