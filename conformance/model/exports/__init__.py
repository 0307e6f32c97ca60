"""Checks a PyTorch model's exports: its calls, its layers, and the model as a whole."""
