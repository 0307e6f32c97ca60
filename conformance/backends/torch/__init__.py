"""PyTorch eager, and the exporters that trace a PyTorch form."""
