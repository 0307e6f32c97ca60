"""Known divergences and support gaps: their format, their conditions, and matching them."""
