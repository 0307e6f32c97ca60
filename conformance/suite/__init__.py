"""The property tests that pytest collects."""
