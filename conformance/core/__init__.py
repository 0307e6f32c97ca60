"""What every layer shares: ops, variants and cases as records, dtypes, and errors."""
