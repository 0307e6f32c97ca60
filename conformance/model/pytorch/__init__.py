"""A user's PyTorch model, inside a worker of its own: loading, tracing, running and exporting it."""
