"""The results format, and merging it."""
