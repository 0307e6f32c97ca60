"""How far the generated graphs reach, and what they find."""
