"""A PyTorch model that a compiler takes whole, judged as a formula."""
