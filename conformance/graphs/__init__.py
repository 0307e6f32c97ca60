"""Generated graphs: what shows only when several ops meet an optimiser."""
