"""Between reals and codes, and products of codes."""
