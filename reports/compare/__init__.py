"""What is worked out from results: tolerances, combined runs, and diffs."""
