"""What the models of several components have in common."""
