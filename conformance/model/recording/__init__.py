"""What is recorded of a PyTorch model in its worker, as plain data that needs no PyTorch."""
