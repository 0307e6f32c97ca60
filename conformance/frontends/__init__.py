"""The ways in: each maps a call or a node to an op of `reference`, and holds no arithmetic."""
