"""Finding divergences. Internal: the public names are in `opconform` and `reference`."""
