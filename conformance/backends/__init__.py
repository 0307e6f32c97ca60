"""The backends: their records and registry, the cache, and a package for each framework."""
