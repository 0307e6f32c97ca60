"""The ops in PyTorch, as a user would write them. Eager runs them and the exporters trace them."""
