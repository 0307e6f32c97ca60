"""A user's decorated formulas as ops. This imports PyTorch, so only a run that names a file loads it."""
