"""Cases and results as files, and reading what users saved."""
