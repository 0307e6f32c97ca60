"""Users' kernel modules and runtime modules."""
